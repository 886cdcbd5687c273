//! `quantize --layout compressed-tensors`, and checkpoints as they really come.

use std::fs;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::files::{Array, gaussian};
use crate::workspace::{Workspace, assert_near, names, sqnr};

const LAYOUT: &str = "quantize in --layout compressed-tensors -o out";
const UP: &str = "model.layers.0.mlp.up.weight";

fn checkpoint(tensors: &[(&str, &Array)]) -> Workspace {
    let work = Workspace::new();
    work.write("in/config.json", r#"{"limit": Infinity}"#).save("in/model.safetensors", tensors);
    work
}

fn floats(dtype: Dtype, bytes: &[u8]) -> Vec<f32> {
    match dtype {
        Dtype::F16 => {
            bytemuck::pod_collect_to_vec::<_, f16>(bytes).iter().map(|x| x.to_f32()).collect()
        }
        Dtype::BF16 => {
            bytemuck::pod_collect_to_vec::<_, bf16>(bytes).iter().map(|x| x.to_f32()).collect()
        }
        _ => bytemuck::pod_collect_to_vec(bytes),
    }
}

fn e4m3(code: u8) -> f32 {
    let (exponent, mantissa) = (i32::from(code >> 3 & 15), f32::from(code & 7) / 8.0);
    let size =
        if exponent == 0 { mantissa / 64.0 } else { (1.0 + mantissa) * 2_f32.powi(exponent - 7) };
    if code < 128 { size } else { -size }
}

/// The weights as the layout's own library restores them.
fn restore(file: &[u8], weights: &str, [outputs, inputs]: [usize; 2]) -> Vec<f32> {
    let file = SafeTensors::deserialize(file).unwrap();
    let part = |suffix: &str| file.tensor(&format!("{UP}{suffix}")).unwrap();
    let scales = floats(part("_scale").dtype(), part("_scale").data());
    let block = inputs / part("_scale").shape()[1];
    let code: Box<dyn Fn(usize, usize) -> f32> = if weights == "fp8" {
        assert_eq!((part("").dtype(), part("").shape()), (Dtype::F8_E4M3, &[outputs, inputs][..]));
        Box::new(|row, column| e4m3(part("").data()[row * inputs + column]))
    } else {
        let bits = if weights == "int4" { 4 } else { 8 };
        let (packed, row_words) = (part("_packed"), (inputs * bits).div_ceil(32));
        assert_eq!((packed.dtype(), packed.shape()), (Dtype::I32, &[outputs, row_words][..]));
        assert_eq!(part("_shape").data(), bytemuck::bytes_of(&[outputs as i64, inputs as i64]));
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(packed.data());
        Box::new(move |row, column| {
            let stored = words[row * row_words + column * bits / 32] >> (column * bits % 32);
            (stored % (1 << bits)) as f32 - (1 << (bits - 1)) as f32
        })
    };
    (0..outputs * inputs).map(|at| code(at / inputs, at % inputs) * scales[at / block]).collect()
}

fn config(work: &Workspace) -> Value {
    let text = String::from_utf8(work.read("out/config.json")).unwrap();
    serde_json::from_str(&text.replace("Infinity", "\"kept\"")).unwrap()
}

#[test]
fn each_type_restores_to_the_sqnr_that_was_printed() {
    // More rows than are encoded at once; and rows that do not fill their last word.
    for (weights, shape, floor) in
        [("int8", [70, 1027], 40.0), ("fp8", [70, 1027], 30.0), ("int4", [70, 1024], 20.0)]
    {
        let mut x = gaussian(1, shape[0] * shape[1]);
        x[..shape[1]].fill(0.0);
        x[shape[1]..][..shape[1]].iter_mut().for_each(|x| *x *= 1e-7);
        for stored in [
            Array::shaped(&shape, &x),
            Array::new(Dtype::BF16, &shape, &Vec::from_iter(x.iter().map(|&x| bf16::from_f32(x)))),
            Array::new(Dtype::F16, &shape, &Vec::from_iter(x.iter().map(|&x| f16::from_f32(x)))),
        ] {
            let work = checkpoint(&[(UP, &stored)]);
            let printed = work.json(&format!("{LAYOUT} --weights {weights}"));
            let restored = restore(&work.read("out/model.safetensors"), weights, shape);
            let found = sqnr(&floats(stored.dtype, &stored.bytes), &restored);
            assert!(found > floor, "{weights} of {}: {found}", stored.dtype);
            assert_near(&printed["tensors"][UP]["sqnr"], found, 0.01);
            assert_eq!(restored[..shape[1]], vec![0.0; shape[1]]);
        }
    }
}

#[test]
fn only_linear_layers_are_quantized_and_named_in_the_config() {
    let (w, ragged, norm) =
        (Array::gaussian(1, &[4, 32]), Array::gaussian(2, &[4, 24]), Array::flat(&[1.0]));
    let tensors = [
        ("lm_head.weight", &w),
        ("model.embed_tokens.weight", &w),
        ("model.layers.0.mlp.down.weight", &w),
        ("model.layers.0.mlp.gate.weight", &w),
        ("model.layers.0.mlp.odd.weight", &ragged),
        (UP, &w),
        ("model.layers.0.norm.weight", &norm),
        ("model.layers.1.mlp.down.weight", &w),
        ("model.layers.1.mlp.up.weight", &w),
    ];
    let work = checkpoint(&tensors);
    let printed = work.json(&format!("{LAYOUT} --weights int4 --block 16 --exclude *.1.mlp.down*"));
    let skipped = names(&printed["skipped"]);
    assert_eq!(skipped, [0, 1, 3, 4, 7].map(|index| tensors[index].0));
    let file = work.read("out/model.safetensors");
    for (name, stored) in [0, 1, 3, 4, 6, 7].map(|index| tensors[index]) {
        assert_eq!(
            SafeTensors::deserialize(&file).unwrap().tensor(name).unwrap().data(),
            stored.bytes
        );
    }
    let group = &config(&work)["quantization_config"]["config_groups"]["group_0"];
    let targets = [r"re:(.*\.)?model\.layers\.0\.mlp\.down$", r"re:(.*\.)?layers\.\d+\.mlp\.up$"];
    assert_eq!((&group["targets"], &group["weights"]["group_size"]), (&json!(targets), &json!(16)));
    assert_eq!(config(&work)["limit"], "kept");

    let work = checkpoint(&tensors);
    assert!(work.json(&format!("{LAYOUT} --head"))["tensors"]["lm_head.weight"].is_object());
    work.write("in/config.json", r#"{"tie_word_embeddings": true}"#);
    work.run(&format!("{LAYOUT}2 --head")).rejects_input(&["--head", "embedding"]);
}

#[test]
fn shards_keep_their_index_and_the_tokenizer_comes_along() {
    let (work, w, second) = (Workspace::new(), Array::gaussian(1, &[4, 32]), "h.1.fc.weight");
    let index = json!({"weight_map": {UP: "a.safetensors", second: "b.safetensors"}});
    work.save("in/a.safetensors", &[(UP, &w)]).save("in/b.safetensors", &[(second, &w)]);
    work.write("in/model.safetensors.index.json", index.to_string())
        .write("in/config.json", "\u{feff}{}\r\n");
    work.write("in/tokenizer.json", "words").write("in/pytorch_model.bin", "floats");
    work.run(&format!("{LAYOUT} --weights fp8 --threads 1")).ok().says(&["pytorch_model.bin"]);
    work.run(&format!("{LAYOUT}2 --weights fp8 --threads 2")).ok();

    let index: Value =
        serde_json::from_slice(&work.read("out/model.safetensors.index.json")).unwrap();
    assert_eq!(index["metadata"]["total_size"], 2 * (4 * 32 + 4 * 4));
    assert_eq!(names(&index["weight_map"]).len(), 4);
    for (name, shard) in index["weight_map"].as_object().unwrap() {
        let [one, two] =
            ["out", "out2"].map(|out| work.read(&format!("{out}/{}", shard.as_str().unwrap())));
        assert!(SafeTensors::deserialize(&one).unwrap().tensor(name).is_ok() && one == two);
    }
    assert_eq!(work.read("out/tokenizer.json"), b"words");
    assert_eq!(fs::read_dir(work.path("out")).unwrap().count(), 5);
    assert_eq!(config(&work)["quantization_config"]["quant_method"], "compressed-tensors");
    work.run("quantize out --layout compressed-tensors -o again")
        .rejects_input(&["already quantized"]);
    work.run("quantize out -o again.safetensors").rejects_input(&["already quantized"]);
}

#[test]
fn a_failure_leaves_nothing_and_replaces_nothing() {
    for (weights, bad) in [("int8", f32::NAN), ("fp8", f32::NEG_INFINITY), ("int4", f32::NAN)] {
        let mut x = gaussian(1, 64);
        x[40] = bad;
        let work = checkpoint(&[(UP, &Array::shaped(&[2, 32], &x))]);
        work.run(&format!("{LAYOUT} --weights {weights}")).rejects_input(&[UP, "NaN or infinity"]);
        assert_eq!(fs::read_dir(work.path("")).unwrap().count(), 1);
    }
    let work = checkpoint(&[(UP, &Array::gaussian(1, &[2, 32]))]);
    work.run("quantize in --layout compressed-tensors -o in")
        .rejects_input(&["not an empty folder"]);
    work.run(&format!("{LAYOUT} --exclude *")).rejects_input(&["no linear layer", "not selected"]);
    work.run(&format!("{LAYOUT} --weights int4 --block 24")).rejects_usage(&["power of two"]);
    work.run(&format!("{LAYOUT} --block 32")).rejects_usage(&["int4"]);
    work.run(&format!("{LAYOUT} --axis 1")).rejects_usage(&["--axis"]);
    work.run("quantize in --weights int4 -o out").rejects_usage(&["--layout"]);
    work.write("in/config.json", r#"{"quantization_config": {}}"#);
    work.run(LAYOUT).rejects_input(&["config.json", "already quantized"]);
    fs::remove_file(work.path("in/config.json")).unwrap();
    work.run(LAYOUT).rejects_input(&["config.json is missing"]);
    assert!(!work.path("out").exists());
}

#[test]
fn codes_with_scales_are_not_quantized_again() {
    let (w, scales) = (Array::gaussian(1, &[2, 4]), Array::shaped(&[2, 1], &[1.0, 2.0]));
    for (codes, dtype, name) in [
        ("fc.weight", Dtype::F8_E4M3, "fc.weight_scale_inv"),
        ("fc.weight", Dtype::I8, "fc.SCB"),
        ("fc.qweight", Dtype::U8, "fc.scales"),
        ("fc.weight", Dtype::U8, "fc.weight.absmax"),
        ("table", Dtype::I8, "table_scale"),
    ] {
        let stored = Array::new(dtype, &[2, 4], &[1_u8; 8]);
        let work = checkpoint(&[(codes, &stored), (name, &scales), (UP, &w)]);
        work.run("quantize in -o q.safetensors").rejects_input(&[name, "already quantized"]);
    }
    let ids = Array::new(Dtype::I32, &[1, 2], &[0, 1]);
    let work = checkpoint(&[("text.position_ids", &ids), ("text.logit_scale", &scales), (UP, &w)]);
    work.run("quantize in -o q.safetensors").ok().says(&["--layout compressed-tensors"]);
}

#[test]
fn weights_stored_as_inputs_by_outputs_are_named() {
    let (w, bias) = (Array::gaussian(1, &[32, 96]), Array::gaussian(2, &[96]));
    let work = checkpoint(&[("h.0.attn.c_attn.weight", &w), ("h.0.attn.c_attn.bias", &bias)]);
    work.run("quantize in -o q.safetensors").ok().says(&["c_attn.weight", "--axis 1"]);
    assert!(!work.run("quantize in -o q.safetensors --axis 1").ok().stderr.contains("warning"));
    work.run(LAYOUT).rejects_input(&["c_attn.weight", "[inputs, outputs]"]);
}
