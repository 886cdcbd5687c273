//! Damaged GGUF files give an error or a result: never a panic, an abort or a hang.
//!
//! `QCALIB_MUTATIONS=100000` tries more of them.

use std::{env, fs};

use qcalib_pipeline::{Error, GgufOptions, GgufWeights, Job, quantize_gguf};
use tempfile::TempDir;
use testkit::Rng;
use testkit::gguf::{self, Gguf, Sizes, Value};

/// Numbers at which a reader's arithmetic may go wrong.
const EDGES: [u64; 14] =
    [0, 1, 2, 3, 9, 31, 33, 256, 1 << 24, 0x7fc0_0000, 0xffff_ffff, 1 << 32, 1 << 63, u64::MAX];

/// One with each kind of tokenizer.
fn models() -> [Gguf; 2] {
    let bytes = Gguf::llama(Sizes { blocks: 1, width: 32, inner: 32 });
    let mut pieces = bytes.clone();
    let tokens =
        Vec::from_iter(gguf::vocabulary().iter().map(|token| token.replace('\u{120}', "\u{2581}")));
    pieces
        .set("tokenizer.ggml.model", "llama")
        .set("tokenizer.ggml.tokens", Value::strings(&tokens))
        .set("tokenizer.ggml.scores", Value::floats(&vec![0.5; tokens.len()]))
        .set("tokenizer.ggml.token_type", Value::floats(&[&[1.0, 3.0][..], &[1.0; 30]].concat()))
        .set("tokenizer.ggml.bos_token_id", 1)
        .set("general.alignment", 32)
        .set("split.count", 1)
        .set("llama.attention.key_length", 8)
        .set("llama.rope.scaling.type", "yarn")
        .set("llama.rope.scaling.factor", 2.0);
    [bytes, pieces]
}

fn mutate(rng: &mut Rng, file: &mut Vec<u8>, header_len: usize) {
    // Most changes go to the header, where they can do most.
    let end = if rng.int(0..=9) == 0 { file.len() } else { header_len.min(file.len()) };
    let at = rng.int(0..=end.saturating_sub(1) as i32) as usize;
    let rest = &mut file[at..];
    let mut overwrite =
        |bytes: &[u8]| rest.iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
    match rng.int(0..=11) {
        0..=2 => overwrite(&[rng.bits()]),
        3..=4 => overwrite(&rng.pick(&EDGES).to_le_bytes()[..rng.pick(&[1, 4, 8])]),
        5..=8 => rest.iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.int(0..=7)),
        9 => file.truncate(at),
        10 => drop(file.splice(at..at, rng.vec(4, Rng::bits))),
        _ => drop(file.drain(at..end.min(at + 4))),
    }
}

#[test]
fn no_mutation_panics() {
    let count = env::var("QCALIB_MUTATIONS").map_or(400, |count| count.parse().unwrap());
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("long.txt"), gguf::text(0, 80).replace('\n', "")).unwrap();
    fs::write(path("short.txt"), "the cat sat").unwrap();
    let originals = models().map(|model| (model.to_bytes(), model.header().len()));
    let mut written = 0;
    for seed in 0..count {
        let mut rng = Rng::new(seed);
        let (mut file, header_len) = originals[seed as usize % 2].clone();
        // The first of each is left whole, to show that the job does go all the way.
        let changes = if seed < 2 { 0 } else { rng.int(1..=2) };
        (0..changes).for_each(|_| mutate(&mut rng, &mut file, header_len));
        fs::write(path("in.gguf"), file).unwrap();
        let mut options = GgufOptions::new(path("in.gguf"), path("out.gguf"));
        options.weights = rng.pick(&GgufWeights::ALL);
        match seed / 2 % 16 {
            0 => options.text.data = vec![path("long.txt")],
            1..=11 => options.text.check = vec![path("short.txt")],
            _ => {}
        }
        match quantize_gguf(Job::default(), &options) {
            Ok(_) => written += 1,
            Err(error) => {
                assert!(
                    changes > 0 && !matches!(error, Error::Internal(_)),
                    "seed {seed}: {error}"
                );
                assert!(!path("out.gguf").exists(), "seed {seed} left a file: {error}");
            }
        }
        fs::remove_file(path("out.gguf")).ok();
    }
    println!("{written} of {count} were quantized, and the others refused");
    assert!(written > count / 50 && written < count / 2);
}
