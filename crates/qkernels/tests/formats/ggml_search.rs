//! ggml's other formats, and the search for scales.

use qkernels::ggml::{Format, dequantize, quantize, recode, search, steps};
use qkernels::{Cpu, Error, Step, f16};
use testkit::{Rng, check_output, same};

/// Each with the SQNR, in dB, that it must give normal weights.
const FORMATS: [(Format, f64); 12] = [
    (Format::Q2_K, 10.5),
    (Format::Q3_K, 16.0),
    (Format::Q4_0, 21.5),
    (Format::Q4_1, 22.5),
    (Format::Q4_K, 22.5),
    (Format::IQ4_NL, 22.0),
    (Format::IQ4_XS, 22.0),
    (Format::Q5_0, 27.5),
    (Format::Q5_1, 28.5),
    (Format::Q5_K, 28.5),
    (Format::Q6_K, 34.5),
    (Format::Q8_0, 46.0),
];
const IQ4: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Weight `i` of a block, spelt out for each format.
fn value(block: &[u8], format: Format, i: usize) -> f32 {
    let half = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32();
    let bits =
        |at: usize, shift: usize, count: usize| f32::from(block[at] >> shift & ((1 << count) - 1));
    let nibble = |at: usize| bits(at + i / 32 * 16 + i % 16, i % 32 / 16 * 4, 4);
    let fifth = |at: usize| 16.0 * bits(at + i / 8, i % 8, 1);
    let pair = |at: usize| bits(at + i / 128 * 32 + i % 32, i % 128 / 32 * 2, 2);
    let wide_nibble = |at: usize| bits(at + i / 64 * 32 + i % 32, i % 64 / 32 * 4, 4);
    let six_bits = |kind: usize| match i / 32 {
        group @ 0..4 => bits(4 + 4 * kind + group, 0, 6),
        group => bits(8 + group, 4 * kind, 4) + 16.0 * bits(4 * kind + group, 6, 2),
    };
    let with_offset = |code: f32| half(0) * six_bits(0) * code - half(2) * six_bits(1);
    let iq4 = |code: f32| f32::from(IQ4[code as usize]);
    match format {
        Format::Q8_0 => half(0) * f32::from(block[2 + i] as i8),
        Format::Q4_0 => half(0) * (nibble(2) - 8.0),
        Format::Q4_1 => half(0) * nibble(4) + half(2),
        Format::Q5_0 => half(0) * (nibble(6) + fifth(2) - 16.0),
        Format::Q5_1 => half(0) * (nibble(8) + fifth(4)) + half(2),
        Format::IQ4_NL => half(0) * iq4(nibble(2)),
        Format::IQ4_XS => {
            let group = i / 32;
            let high = bits(2 + group / 4, group % 4 * 2, 2);
            half(0) * (bits(4 + group / 2, group % 2 * 4, 4) + 16.0 * high - 32.0) * iq4(nibble(8))
        }
        Format::Q2_K => half(80) * bits(i / 16, 0, 4) * pair(16) - half(82) * bits(i / 16, 4, 4),
        Format::Q3_K => {
            let group = i / 16;
            let high = bits(104 + group % 4, group / 4 * 2, 2);
            let scale = bits(96 + group % 8, group / 8 * 4, 4) + 16.0 * high - 32.0;
            half(108) * scale * (pair(32) + 4.0 * bits(i % 32, i / 32, 1) - 4.0)
        }
        Format::Q4_K => with_offset(wide_nibble(16)),
        Format::Q5_K => with_offset(wide_nibble(48) + 16.0 * bits(16 + i % 32, i / 32, 1)),
        Format::Q6_K => {
            let low = bits(i / 128 * 64 + i % 64, i % 128 / 64 * 4, 4);
            half(208) * f32::from(block[192 + i / 16] as i8) * (low + 16.0 * pair(128) - 32.0)
        }
        _ => unreachable!(),
    }
}

fn restored(blocks: &[u8], format: Format) -> Vec<f32> {
    let of_block = |block| (0..format.block_len()).map(move |i| value(block, format, i));
    blocks.chunks(format.block_bytes()).flat_map(of_block).collect()
}

fn searched(x: &[f32], importance: &[f32], format: Format) -> Vec<u8> {
    let mut blocks = vec![0; format.bytes_for(x.len()).unwrap()];
    search(Cpu::detect(), x, importance, format, &mut blocks).unwrap();
    blocks
}

fn error(x: &[f32], restored: &[f32], importance: &[f32]) -> f64 {
    let terms = x.iter().zip(restored).zip(importance.iter().cycle());
    terms.map(|((x, y), importance)| f64::from(importance * (x - y) * (x - y))).sum()
}

#[test]
fn any_bytes_decode() {
    let mut rng = Rng::new(1);
    for (format, _) in FORMATS {
        let bytes = rng.vec(5 * format.block_bytes(), Rng::bits::<u8>);
        let decode = |cpu, x: &[u8], out: &mut [f32]| dequantize(cpu, x, format, out).unwrap();
        check_output(&bytes, &restored(&bytes, format), decode, same);
    }
}

#[test]
fn every_back_end_finds_the_same_scales() {
    let mut rng = Rng::new(2);
    for (format, _) in FORMATS {
        let len = if format.block_len() == 32 { 96 } else { 256 };
        let (x, importance) =
            (rng.vec(len, Rng::gaussian), rng.vec(len, |rng| rng.uniform(0.0, 9.0)));
        let mut want = vec![0; format.bytes_for(len).unwrap()];
        let scalar = Cpu::available().next().unwrap();
        search(scalar, &x, &importance, format, &mut want).unwrap();
        for cpu in testkit::backends() {
            let mut got = vec![0xff; want.len()];
            search(cpu, &x, &importance, format, &mut got).unwrap();
            assert_eq!(got, want, "{format:?} on {cpu:?}");
        }
    }
}

#[test]
fn each_format_is_as_exact_as_its_bits_allow() {
    let x = Rng::new(3).vec(2304, |rng| 0.05 * rng.gaussian());
    let signal = error(&x, &[0.0; 2304], &[1.0]);
    for (format, least) in FORMATS {
        let noise = error(&x, &restored(&searched(&x, &[], format), format), &[1.0]);
        let sqnr = 10.0 * (signal / noise).log10();
        assert!(sqnr > least, "{format:?} has {sqnr:.1} dB");
    }
}

#[test]
fn a_search_beats_the_plain_scales_and_heeds_importance() {
    let (x, format) = (Rng::new(4).vec(1024, Rng::gaussian), Format::Q4_0);
    let importance = Vec::from_iter((0..64).map(|i| if i % 29 == 3 { 100.0 } else { 1.0 }));
    let mut plain = vec![0; format.bytes_for(x.len()).unwrap()];
    quantize(Cpu::detect(), &x, format, &mut plain).unwrap();
    let [plain, alike, weighed] =
        [plain, searched(&x, &[], format), searched(&x, &importance, format)]
            .map(|blocks| restored(&blocks, format));
    assert!(error(&x, &alike, &[1.0]) < 0.93 * error(&x, &plain, &[1.0]));
    assert!(error(&x, &weighed, &importance) < 0.6 * error(&x, &alike, &importance));
}

#[test]
fn recoding_keeps_the_steps_and_takes_the_nearest_levels() {
    let mut rng = Rng::new(5);
    for (format, _) in FORMATS {
        let (x, other) = (rng.vec(256, Rng::gaussian), rng.vec(256, Rng::gaussian));
        let steps_of = |blocks: &[u8]| {
            let mut found = vec![Step::default(); 256 / format.group_len()];
            steps(blocks, format, &mut found).unwrap();
            found
        };
        let first = searched(&x, &[], format);
        let mut blocks = first.clone();
        recode(Cpu::detect(), &other, format, &mut blocks).unwrap();
        assert_eq!(steps_of(&blocks), steps_of(&first));
        let (before, after) = (restored(&first, format), restored(&blocks, format));
        for (i, (x, got)) in other.iter().zip(&after).enumerate() {
            let group = before.chunks(format.group_len()).nth(i / format.group_len()).unwrap();
            assert!(
                group.iter().all(|level| (x - got).abs() <= (x - level).abs() + 1e-6),
                "{format:?}"
            );
        }
        recode(Cpu::detect(), &before, format, &mut blocks).unwrap();
        assert_eq!(blocks, first, "{format:?}");
    }
}

#[test]
fn flat_tiny_and_broken_blocks() {
    for (format, _) in FORMATS {
        let len = format.block_len();
        let mut x = [0.0, 0.25, -3.0, 1e-30, 1.0].map(|value| vec![value; len]).concat();
        x[5 * len - 1] = f32::INFINITY;
        let got = restored(&searched(&x, &[], format), format);
        for (got, x) in got.iter().zip(&x).take(4 * len) {
            assert!((got - x).abs() <= 0.005 * x.abs() + 1e-29, "{format:?}: {got} for {x}");
        }
        assert!(got[4 * len..].iter().all(|x| x.is_nan()), "{format:?}");
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_nothing() {
    let mut rng = Rng::new(6);
    let (x, importance) =
        (rng.vec(96 * 90, Rng::gaussian), rng.vec(96, |rng| rng.uniform(0.0, 9.0)));
    let mut shared = vec![0; Format::Q8_0.bytes_for(x.len()).unwrap()];
    search(Cpu::detect().parallel(), &x, &importance, Format::Q8_0, &mut shared).unwrap();
    assert!(shared == searched(&x, &importance, Format::Q8_0));
}

#[test]
fn bad_arguments() {
    let (cpu, x) = (Cpu::detect(), [0_f32; 256]);
    let partial = |len| Err(Error::PartialRow { len, row_len: 256 });
    assert_eq!(quantize(cpu, &x[..32], Format::Q4_K, &mut [0; 18]), partial(32));
    assert_eq!(search(cpu, &x, &x[..64], Format::Q4_K, &mut [0; 144]), partial(64));
    assert_eq!(search(cpu, &x[..32], &[], Format::Mxfp4, &mut [0; 17]), Err(Error::FixedScales));
    let one_step = &mut [Step::default()];
    assert_eq!(
        steps(&[0; 210], Format::Q6_K, one_step),
        Err(Error::Length { expected: 16, found: 1 })
    );
}
