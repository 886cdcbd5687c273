//! GGUF files without text: the mixtures, what survives, and what is refused.

use serde_json::Value;
use testkit::gguf::{self, Gguf, Sizes};

use crate::workspace::{Workspace, names, number};

pub(crate) const SMALL: Sizes = Sizes { blocks: 2, width: 32, inner: 64 };

pub(crate) fn with_model(model: &Gguf) -> Workspace {
    let work = Workspace::new();
    work.write("in.gguf", model.to_bytes());
    work
}

/// Any architecture, with two rows of `width` in each of these tensors.
fn with_matrices(width: usize, tensors: impl IntoIterator<Item = String>) -> Gguf {
    let mut model = Gguf::default();
    model.set("general.architecture", "other").set("other.block_count", 8);
    let values = Vec::from_iter((0..2 * width).map(|i| (i as f32).sin()));
    model.tensors.extend(tensors.into_iter().map(|name| (name, (vec![2, width], values.clone()))));
    model
}

fn contains(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn each_tensor_gets_the_type_of_the_mixture() {
    let in_blocks =
        |module: &'static str| (0..8).map(move |block| format!("blk.{block}.{module}.weight"));
    let types = |width, weights: &str| {
        let all =
            in_blocks("attn_v").chain(in_blocks("ffn_down")).chain(["token_embd.weight".into()]);
        let mut model = with_matrices(width, all);
        model.set("other.attention.head_count", 8).set("other.attention.head_count_kv", 2);
        let result =
            with_model(&model).json(&format!("quantize in.gguf -o out.gguf --weights {weights}"));
        let of = |name: String| result["tensors"][name]["weights"].as_str().unwrap().to_owned();
        let of_module = |module| Vec::from_iter(in_blocks(module).map(of)).join(" ");
        [of_module("attn_v"), of_module("ffn_down"), of("token_embd.weight".into())]
    };
    let mixed = "q6_k q4_k q4_k q6_k q4_k q4_k q6_k q6_k";
    assert_eq!(types(256, "Q4_K_M"), [mixed, mixed, "q6_k"]);
    let narrow = &*mixed.replace("q6_k", "q8_0").replace("q4_k", "q5_0");
    assert_eq!(types(96, "q4_k_m"), [narrow, narrow, "q8_0"]);
    let down = format!("q5_k{}", " iq4_nl".repeat(7));
    assert_eq!(types(256, "iq4_nl"), [&["q5_k"; 8].join(" "), &down, "q6_k"]);
    assert_eq!(types(32, "q4_0"), [&["q4_0"; 8].join(" "), &["q4_0"; 8].join(" "), "q8_0"]);
}

#[test]
fn metadata_and_what_stays_in_float_survive() {
    let names_in =
        ["blk.0.ffn_up.weight", "blk.0.ffn_gate_inp.weight", "blk.0.ssm_conv1d.weight", "a.weight"];
    let mut model = with_matrices(64, names_in.map(String::from));
    model
        .set("tokenizer.chat_template", "{% for m in messages %}\u{e9}")
        .set("general.file_type", 0);
    model.tensors.insert("ragged.weight".into(), (vec![2, 3], vec![1.0; 6]));
    model.tensors.insert("experts.weight".into(), (vec![3, 2, 32], vec![0.5; 192]));
    let work = with_model(&model);
    let result = work.json("quantize in.gguf -o out.gguf --exclude a.*");
    assert_eq!(names(&result["tensors"]), ["blk.0.ffn_up.weight", "experts.weight"]);
    assert_eq!(names(&result["skipped"]), ["a.weight", names_in[1], names_in[2], "ragged.weight"]);
    assert!(number(&result["tensors"][names_in[0]]["sqnr"]) > 45.0);
    assert_eq!((&result["checked_on"], &result["weights"]), (&Value::Null, &"q8_0".into()));

    let written = work.read("out.gguf");
    model.set("general.file_type", 7).set("general.quantization_version", 2);
    assert!(model.keys.iter().all(|(key, value)| contains(&written, &gguf::entry(key, value))));
    assert!(contains(&written, bytemuck::cast_slice(&model.tensors["a.weight"].1)));
    work.run("quantize out.gguf -o again.gguf").rejects_input(&[
        "out.gguf",
        "q8_0",
        "already quantized",
    ]);
}

#[test]
fn a_split_model_gives_the_file_that_the_whole_one_does() {
    let whole = Gguf::llama(SMALL);
    let work = with_model(&whole);
    let mut parts = [whole.clone(), Gguf::default()];
    parts[1].tensors = parts[0].tensors.split_off("blk.1.attn_q");
    for (index, part) in parts.iter_mut().enumerate() {
        part.set("split.no", index)
            .set("split.count", 2)
            .set("split.tensors.count", whole.tensors.len());
    }
    work.write("m-00001-of-00002.gguf", parts[0].to_bytes());
    work.run("quantize m-00001-of-00002.gguf -o x.gguf").rejects_input(&["m-00002-of-00002.gguf"]);
    work.write("m-00002-of-00002.gguf", parts[1].to_bytes())
        .write("renamed.gguf", parts[0].to_bytes());
    work.run("quantize renamed.gguf -o x.gguf").rejects_input(&["one of 2 parts"]);
    work.run("quantize m-00001-of-00002.gguf -o m-00002-of-00002.gguf")
        .rejects_input(&["is the input"]);

    // A file that has no ending is known by its first bytes.
    work.write("blob", whole.to_bytes()).run("quantize blob -o whole.gguf").ok();
    for part in ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"] {
        work.run(&format!("quantize {part} -o joined.gguf")).ok();
        assert!(work.read("joined.gguf") == work.read("whole.gguf"));
    }
}

#[test]
fn a_damaged_file_is_named_with_its_fault() {
    let model = Gguf::llama(SMALL);
    let (whole, work) = (model.to_bytes(), Workspace::new());
    let with = |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    let with_weight = |value| {
        let mut model = model.clone();
        model.tensors.get_mut("blk.1.ffn_up.weight").unwrap().1[7] = value;
        model.to_bytes()
    };
    let cases: [(Vec<u8>, &[&str]); 9] = [
        (whole[..whole.len() - 1].into(), &["cut short", "tensor token_embd.weight"]),
        (whole[..700].into(), &["cut short"]),
        (with(8, &u64::MAX.to_le_bytes()), &["18446744073709551615 tensors cannot fit"]),
        (with(16, &(1_u64 << 40).to_le_bytes()), &["keys cannot fit"]),
        (with(4, &3_u32.to_be_bytes()), &["big-endian"]),
        (with(4, &1_u32.to_le_bytes()), &["version 1"]),
        (b"version https://git-lfs.github.com/spec/v1".into(), &["Git LFS"]),
        (with_weight(f32::NAN), &["tensor blk.1.ffn_up.weight", "NaN"]),
        (with_weight(1e30), &["tensor blk.1.ffn_up.weight", "too large"]),
    ];
    for (bytes, words) in cases {
        work.write("in.gguf", bytes)
            .run("quantize in.gguf -o out.gguf")
            .says(&["in.gguf"])
            .rejects_input(words);
        assert!(!work.path("out.gguf").exists());
    }
}

#[test]
fn flags_of_other_jobs_are_refused() {
    let work = with_model(&Gguf::llama(SMALL));
    let run = |flags: &str| work.run(&format!("quantize in.gguf -o out.gguf {flags}"));
    run("--weights int4").rejects_usage(&["--weights int4", "q4_k_m"]);
    run("--block 32 --fast").rejects_usage(&["--block", "--fast", "GGUF"]);
    run("--max-length 8").rejects_usage(&["--max-length", "--data"]);
    work.run("compare in.gguf in.gguf").rejects_usage(&["--data"]);
}
