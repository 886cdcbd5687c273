//! Sound as feeds.

use std::f64::consts::TAU;

use serde_json::json;
use testkit::onnx::{FLOAT, Graph, INT64};

use crate::feeds::showing;
use crate::workspace::{Workspace, numbers};

const PLAIN: &str = r#"{"sampling_rate": 16000}"#;

/// 16-bit PCM.
fn wav(rate: u32, channels: u16, codes: &[i16]) -> Vec<u8> {
    let data: &[u8] = bytemuck::cast_slice(codes);
    let [whole, format, rate, bytes_a_second, len] =
        [36 + data.len() as u32, 16, rate, rate * 2 * u32::from(channels), data.len() as u32]
            .map(u32::to_le_bytes);
    let [pcm, channels, frame, bits] = [1, channels, 2 * channels, 16].map(u16::to_le_bytes);
    let parts: [&[u8]; 13] = [
        b"RIFF",
        &whole,
        b"WAVEfmt ",
        &format,
        &pcm,
        &channels,
        &rate,
        &bytes_a_second,
        &frame,
        &bits,
        b"data",
        &len,
        data,
    ];
    parts.concat()
}

/// One channel of 16 bits at 16 kHz, in one frame that is stored as it is.
fn flac(codes: &[i16]) -> Vec<u8> {
    let crc = |bytes: &[u8], bits: u32, polynomial: u32| {
        let shift =
            |crc: u32, _| (crc << 1) ^ if crc >> (bits - 1) & 1 == 1 { polynomial } else { 0 };
        bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte) << (bits - 8), shift))
    };
    let mut frame = vec![0xff, 0xf8, 0x65, 0x08, 0, codes.len() as u8 - 1];
    frame.extend([crc(&frame, 8, 0x07) as u8, 0x02]);
    frame.extend(codes.iter().flat_map(|code| code.to_be_bytes()));
    frame.extend((crc(&frame, 16, 0x8005) as u16).to_be_bytes());
    let stream = (16_000_u64 << 44 | 15 << 36 | codes.len() as u64).to_be_bytes();
    [b"fLaC\x80\0\0\x22\0\x10\x01\0\0\0\0\0\0\0", &stream[..], &[0; 16], &frame].concat()
}

fn tone(hertz: f64, rate: u32, len: usize) -> Vec<i16> {
    (0..len)
        .map(|at| (16384.0 * (TAU * hertz * at as f64 / f64::from(rate)).sin()) as i16)
        .collect()
}

fn with_model(shape: &str, config: &str) -> Workspace {
    let graph = Graph::new().input("audio", FLOAT, shape).node("Shape", "audio", "size");
    let work = Workspace::new();
    work.write("m.onnx", showing(graph, &["audio", "size"]));
    work.write("preprocessor_config.json", config);
    work
}

/// The least or greatest value at each index of a tensor's axis.
#[track_caller]
fn ends(work: &Workspace, feeds: &str, tensor: &str, axis: isize, end: &str) -> Vec<f64> {
    let options = format!("--method minmax --include {tensor}.float --axis {axis}");
    let result = work.json(&format!("calibrate {feeds} --model m.onnx {options}"));
    numbers(&result["tensors"][format!("{tensor}.float")][end])
}

#[test]
fn every_kind_of_file_gives_the_same_waveform() {
    let work = with_model("n,samples", PLAIN);
    work.write("a.wav", wav(16_000, 1, &[8192, 16384, 1]));
    work.write("stereo.WAV", wav(16_000, 2, &[0, 16384, 16384, 16384, 1, 1]));
    work.write("d/1/a.flac", flac(&[8192, 16384, 1])).write("d/1/transcript.txt", "words");
    for feeds in ["a.wav", "stereo.WAV", "d", "--input audio=d"] {
        assert_eq!(
            ends(&work, feeds, "audio", -1, "high"),
            [0.25, 0.5, f64::from(1.0_f32 / 32768.0)]
        );
    }
}

#[test]
fn the_shape_is_the_models() {
    for (shape, flags, size) in [
        ("samples", "", &[80.0][..]),
        ("n,1,samples", "", &[1.0, 1.0, 80.0]),
        ("n,100", "", &[1.0, 100.0]),
        ("n,samples", "--max-length 50", &[1.0, 50.0]),
    ] {
        let work = with_model(shape, PLAIN);
        work.write("a.wav", wav(8_000, 1, &tone(440.0, 8_000, 40)));
        assert_eq!(ends(&work, &format!("a.wav {flags}"), "size", 0, "high"), size);
    }
}

#[test]
fn a_clip_is_normalised_on_its_own_and_its_padding_is_masked() {
    let work = with_model("n,samples", r#"{"feature_extractor_type": "Wav2Vec2FeatureExtractor"}"#);
    let graph = Graph::new().input("audio", FLOAT, "n,t").input("attention_mask", INT64, "n,t");
    work.write("m.onnx", showing(graph, &["audio", "attention_mask"]));
    work.write("d/0.wav", wav(16_000, 1, &[30_000, 10_000]));
    work.write("d/1.wav", wav(16_000, 1, &[9_000, -9_000, 9_000, -9_000]));
    assert_eq!(ends(&work, "d --batch-size 2", "attention_mask", -1, "low"), [1.0, 1.0, 0.0, 0.0]);
    let highs = ends(&work, "d --batch-size 2", "audio", -1, "high");
    let rounded = Vec::from_iter(highs.iter().map(|high| (high * 1e4).round() / 1e4));
    assert_eq!(rounded, [1.0, -1.0, 1.0, 0.0]);
}

#[test]
fn a_tone_lies_in_the_band_that_transformers_gives_it_at_any_rate() {
    let config = json!({"feature_extractor_type": "WhisperFeatureExtractor", "chunk_length": 1});
    let work = with_model("n,80,frames", &config.to_string());
    for rate in [16_000, 44_100] {
        work.write("a.wav", wav(rate, 1, &tone(1000.0, rate, rate as usize / 10)));
        assert_eq!(ends(&work, "a.wav", "size", 0, "high"), [1.0, 80.0, 100.0]);
        let highs = ends(&work, "a.wav", "audio", 1, "high");
        let loudest = (0..80).max_by(|&a, &b| highs[a].total_cmp(&highs[b])).unwrap();
        assert_eq!(loudest, 26);
        assert!((highs[loudest] - 1.4396).abs() < 1e-3, "{}", highs[loudest]);
    }
    work.write("a.wav", wav(16_000, 1, &tone(1000.0, 16_000, 17_000)));
    work.run("calibrate a.wav --model m.onnx").ok().says(&["cut 1 clip at 1 seconds"]);
}

#[test]
fn what_cannot_be_heard_is_named() {
    let work = with_model("n,samples", PLAIN);
    let (whole, packed) = (wav(16_000, 1, &[1; 64]), flac(&[1; 64]));
    for (name, bytes, cause) in [
        ("a.wav", &whole[..100], "damaged"),
        ("a.flac", &packed[..100], "damaged"),
        ("a.flac", &packed[..42], "truncated"),
        ("a.wav", &wav(16_000, 1, &[]), "no sound"),
        ("a.wav", &wav(1, 1, &[1]), "rate of 1"),
        ("a.wav", b"words", "not a WAV or FLAC"),
        ("a.mp3", b"ID3", "takes sound (WAV or FLAC)"),
    ] {
        let run = work.write(name, bytes).run(&format!("calibrate {name} --model m.onnx"));
        run.rejects_input(&[name, cause]);
    }
    work.write("a.wav", whole);
    for (config, cause) in [
        ("{}", "sampling_rate"),
        (r#"{"feature_extractor_type": "ASTFeatureExtractor"}"#, "ASTFeatureExtractor"),
        (r#"{"feature_extractor_type": "WhisperFeatureExtractor", "dither": 0.1}"#, "dither"),
    ] {
        let run =
            work.write("c.json", config).run("calibrate a.wav --model m.onnx --preprocess c.json");
        run.rejects_input(&["c.json", cause]);
    }
}
