//! Checkpoints for transformers: what is written, and what is refused.

use std::fs;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::files::{Array, gaussian};
use crate::workspace::{Workspace, assert_near, names, sqnr};

const LAYOUT: &str = "quantize in -o out";
pub(crate) const UP: &str = "model.layers.0.mlp.up.weight";

pub(crate) fn checkpoint(tensors: &[(&str, &Array)]) -> Workspace {
    let work = Workspace::new();
    work.write("in/config.json", r#"{"model_type": "llama", "limit": Infinity}"#)
        .save("in/model.safetensors", tensors);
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
fn restore(file: &[u8], name: &str, weights: &str, [outputs, inputs]: [usize; 2]) -> Vec<f32> {
    let file = SafeTensors::deserialize(file).unwrap();
    let part = |suffix: &str| file.tensor(&format!("{name}{suffix}")).unwrap();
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
            let restored = restore(&work.read("out/model.safetensors"), UP, weights, shape);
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
    let written = &config(&work)["quantization_config"];
    let group = &written["config_groups"]["group_0"];
    assert_eq!(
        (&group["targets"], &group["weights"]["group_size"]),
        (&json!(["Linear"]), &json!(16))
    );
    let ignore = [
        r"re:(?!.*\.\d+\.)",
        r"re:(.*\.)?model\.layers\.1\.mlp\.down$",
        r"re:(.*\.)?layers\.\d+\.mlp\.gate$",
        r"re:(.*\.)?layers\.\d+\.mlp\.odd$",
    ];
    assert_eq!((&written["ignore"], &written["dequantize"]), (&json!(ignore), &json!(true)));
    assert_eq!(config(&work)["limit"], "kept");

    let work = checkpoint(&tensors);
    assert!(work.json(&format!("{LAYOUT} --head"))["tensors"]["lm_head.weight"].is_object());
    let outside = r"re:(?!.*\.\d+\.)(?!(.*\.)?(lm_head|embed_out)$)";
    assert_eq!(config(&work)["quantization_config"]["ignore"][0], outside);
    work.write("in/config.json", r#"{"model_type": "llama", "tie_word_embeddings": true}"#);
    work.run(&format!("{LAYOUT}2 --head")).rejects_input(&["--head", "embedding"]);
}

#[test]
fn shards_keep_their_index_and_the_tokenizer_comes_along() {
    let (work, w, second) = (Workspace::new(), Array::gaussian(1, &[4, 32]), "h.1.fc.weight");
    let index = json!({"weight_map": {UP: "a.safetensors", second: "b.safetensors"}});
    work.save("in/a.safetensors", &[(UP, &w)]).save("in/b.safetensors", &[(second, &w)]);
    work.write("in/model.safetensors.index.json", index.to_string())
        .write("in/config.json", "\u{feff}{\"model_type\": \"llama\"}\r\n");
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
    work.run("quantize out --layout plain -o again.safetensors")
        .rejects_input(&["already quantized"]);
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
    work.run("quantize in --layout plain --weights int4 -o out").rejects_usage(&["--weights"]);
    work.write("in/config.json", r#"{"quantization_config": {}}"#);
    work.run(LAYOUT).rejects_input(&["config.json", "already quantized"]);
    fs::remove_file(work.path("in/config.json")).unwrap();
    work.run(&format!("{LAYOUT} --layout compressed-tensors"))
        .rejects_input(&["config.json is missing"]);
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
        work.run("quantize in --layout plain -o q.safetensors")
            .rejects_input(&[name, "already quantized"]);
    }
    let ids = Array::new(Dtype::I32, &[1, 2], &[0, 1]);
    let work = checkpoint(&[("text.position_ids", &ids), ("text.logit_scale", &scales), (UP, &w)]);
    work.run("quantize in --layout plain -o q.safetensors")
        .ok()
        .says(&["--layout compressed-tensors"]);
}

#[test]
fn weights_stored_as_inputs_by_outputs_are_named() {
    let (w, bias) = (Array::gaussian(1, &[32, 96]), Array::gaussian(2, &[96]));
    let work = checkpoint(&[("h.0.attn.c_attn.weight", &w), ("h.0.attn.c_attn.bias", &bias)]);
    work.run("quantize in --layout plain -o q.safetensors")
        .ok()
        .says(&["c_attn.weight", "--axis 1"]);
    assert!(
        !work
            .run("quantize in --layout plain -o q.safetensors --axis 1")
            .ok()
            .stderr
            .contains("warning")
    );
    work.run(LAYOUT).rejects_input(&["c_attn.weight", "[inputs, outputs]"]);
}

#[test]
fn a_family_that_is_not_known_to_load_is_refused_unless_forced() {
    let work = checkpoint(&[(UP, &Array::gaussian(1, &[4, 32]))]);
    for (number, (config, cause)) in [
        (json!({"model_type": "home_made"}), "not known to load a quantized home_made"),
        (json!({"architecture": "resnet18"}), "no model_type"),
        (
            json!({"model_type": "llava", "vision_config": {"model_type": "dinov2"}}),
            "fails to load",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        work.write("in/config.json", config.to_string());
        work.run(LAYOUT).rejects_input(&[cause, "--force", "--layout plain"]);
        assert!(!work.path("out").exists());
        work.run(&format!("{LAYOUT}{number} --force")).ok().says(&["warning", cause]);
    }
}

#[test]
fn a_layer_that_the_loader_takes_only_in_float_stays_so() {
    let (w, fused) = (Array::gaussian(1, &[4, 32]), "encoder.layers.0.attn.Wqkv.weight");
    let work = checkpoint(&[(UP, &w), (fused, &w)]);
    work.write("in/config.json", r#"{"model_type": "nomic_bert"}"#);
    let printed = work.json(LAYOUT);
    assert_eq!((names(&printed["tensors"]), names(&printed["skipped"])), (vec![UP], vec![fused]));
}

const EXPERTS: &str = "model.layers.0.mlp.experts";

#[test]
fn experts_in_one_tensor_become_the_layers_that_the_loader_joins() {
    let [experts, hidden, inner] = [3, 32, 48];
    let gate_up = Array::gaussian(1, &[experts, 2 * inner, hidden]);
    let down = Array::gaussian(2, &[experts, hidden, inner]);
    let transposed = |array: &Array, [rows, columns]: [usize; 2]| {
        let values = array.values();
        let at = |i: usize| {
            i / (rows * columns) * rows * columns + i % rows * columns + i / rows % columns
        };
        Array::shaped(
            &[experts, columns, rows],
            &Vec::from_iter((0..values.len()).map(|i| values[at(i)])),
        )
    };
    let turned = [transposed(&gate_up, [2 * inner, hidden]), transposed(&down, [hidden, inner])];
    for (family, stored, [gate, up, down_name]) in [
        ("qwen3_moe", [&gate_up, &down], ["gate_proj", "up_proj", "down_proj"]),
        ("mixtral", [&gate_up, &down], ["w1", "w3", "w2"]),
        ("llama4_text", turned.each_ref(), ["gate_proj", "up_proj", "down_proj"]),
    ] {
        let names = ["gate_up_proj", "down_proj"].map(|own| format!("{EXPERTS}.{own}"));
        let work = checkpoint(&[(&names[0], stored[0]), (&names[1], stored[1])]);
        work.write("in/config.json", json!({"model_type": family}).to_string()).run(LAYOUT).ok();
        let file = work.read("out/model.safetensors");
        let (mut all_gate_up, mut all_down) = (Vec::new(), Vec::new());
        for expert in 0..experts {
            let layer = |own, shape| {
                restore(&file, &format!("{EXPERTS}.{expert}.{own}.weight"), "int8", shape)
            };
            all_gate_up.extend([gate, up].into_iter().flat_map(|own| layer(own, [inner, hidden])));
            all_down.extend(layer(down_name, [hidden, inner]));
        }
        assert!(sqnr(&gate_up.values(), &all_gate_up) > 40.0, "{family}");
        assert!(sqnr(&down.values(), &all_down) > 40.0, "{family}");
    }
}

#[test]
fn experts_are_not_left_in_float_unasked_or_where_they_would_not_load() {
    let (w, fused) = (Array::gaussian(1, &[4, 32]), Array::gaussian(2, &[2, 4, 32]));
    let work = checkpoint(&[(UP, &w), (&format!("{EXPERTS}.down_proj"), &fused)]);
    work.write("in/config.json", r#"{"model_type": "gpt_oss"}"#);
    work.run(LAYOUT).rejects_input(&["experts.down_proj", "most of the model would stay in float"]);
    work.run(&format!("{LAYOUT}2 --force")).ok();
    work.write("in/config.json", r#"{"model_type": "llama4_text"}"#);
    work.run(&format!("{LAYOUT} --exclude *experts*"))
        .rejects_input(&["would not load it in float"]);

    let work = checkpoint(&[(UP, &w), (&format!("{EXPERTS}.0.w2.weight"), &w)]);
    work.write("in/config.json", r#"{"model_type": "mixtral"}"#);
    work.run(&format!("{LAYOUT} --exclude *experts*")).rejects_input(&["w2.weight", "fp8"]);
    work.run(&format!("{LAYOUT} --exclude *experts* --weights fp8")).ok();
}
