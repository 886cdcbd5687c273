//! Language models that are run on text, as GGUF files and as checkpoints.

use serde_json::{Value, json};
use testkit::gguf::{self, Gguf};

use crate::files::Array;
use crate::gguf::{SMALL, with_model};
use crate::workspace::{Workspace, number};

fn with_text(model: &Gguf) -> Workspace {
    let work = with_model(model);
    work.write("a.txt", gguf::text(1, 60)).write("b.txt", gguf::text(2, 60));
    work.write("other.txt", gguf::text(3, 70));
    work
}

/// Saves the model as transformers would, but for the order of each head's rows.
fn save_checkpoint(work: &Workspace, model: &Gguf, family: &str) {
    let names = [
        ("blk.", "model.layers."),
        ("token_embd", "model.embed_tokens"),
        ("output_norm", "model.norm"),
        ("attn_output", "self_attn.o_proj"),
        ("output", "lm_head"),
        ("attn_norm", "input_layernorm"),
        ("attn_q", "self_attn.q_proj"),
        ("attn_k", "self_attn.k_proj"),
        ("attn_v", "self_attn.v_proj"),
        ("ffn_norm", "post_attention_layernorm"),
        ("ffn_gate", "mlp.gate_proj"),
        ("ffn_up", "mlp.up_proj"),
        ("ffn_down", "mlp.down_proj"),
    ];
    let renamed =
        |name: &String| names.iter().fold(name.clone(), |name, (old, new)| name.replace(old, new));
    let tensors = model
        .tensors
        .iter()
        .map(|(name, (shape, values))| (renamed(name), Array::shaped(shape, values)));
    let tensors = Vec::from_iter(tensors);
    work.save(
        "in/model.safetensors",
        &Vec::from_iter(tensors.iter().map(|(name, array)| (&**name, array))),
    );
    let config = json!({
        "model_type": family,
        "hidden_size": SMALL.width,
        "intermediate_size": SMALL.inner,
        "num_hidden_layers": SMALL.blocks,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 64,
    });
    let letters = " \n."
        .chars()
        .chain('a'..='z')
        .zip(0..)
        .map(|(letter, id)| (letter.to_string(), json!(id)));
    let model = json!({"type": "BPE", "vocab": Value::from_iter(letters), "merges": []});
    work.write("in/config.json", config.to_string());
    work.write(
        "in/tokenizer.json",
        json!({"version": "1.0", "added_tokens": [], "model": model}).to_string(),
    );
}

fn kld(result: &Value) -> f64 {
    number(&result["outputs"]["logits"]["kld"])
}

#[test]
fn text_brings_a_gguf_file_closer_and_compare_agrees() {
    let work = with_text(&Gguf::llama(SMALL));
    let quantize = |flags: &str| work.json(&format!("quantize in.gguf --weights q4_0 {flags}"));
    let plain = quantize("-o plain.gguf --check other.txt");
    let fitted = quantize("-o fitted.gguf --data a.txt b.txt --check other.txt");
    assert!(kld(&fitted) < 0.7 * kld(&plain), "{} for {}", kld(&fitted), kld(&plain));
    let mut tensors = fitted["tensors"].as_object().unwrap().values();
    assert!(tensors.any(|tensor| number(&tensor["smoothing"]) > 0.0));
    assert_eq!(fitted["checked_on"], "check");
    assert_eq!(
        work.json("compare in.gguf fitted.gguf --data other.txt")["outputs"],
        fitted["outputs"]
    );

    let same = &work.json("compare in.gguf in.gguf --data other.txt")["outputs"]["logits"];
    assert_eq!((number(&same["kld"]), number(&same["top1"])), (0.0, 1.0));
    assert_eq!(same["perplexity"], fitted["outputs"]["logits"]["reference_perplexity"]);
}

#[test]
fn threads_order_repeats_and_the_check_change_no_byte() {
    let work = with_text(&Gguf::llama(SMALL));
    work.write("twin.jsonl", json!({"text": gguf::text(1, 60)}).to_string());
    let first = work.run("quantize in.gguf -o first.gguf --data a.txt b.txt --threads 1").ok();
    assert!(first.stdout.contains("KLD") && first.stdout.contains("held out"), "{}", first.stdout);
    let flags = "--data b.txt twin.jsonl --check a.txt --threads 3 --backend scalar";
    work.run(&format!("quantize in.gguf -o second.gguf {flags}")).ok().says(&["fitted to"]);
    assert!(work.read("first.gguf") == work.read("second.gguf"));
}

#[test]
fn text_brings_a_checkpoint_closer_in_each_type() {
    let model = Gguf::llama(SMALL);
    let work = with_text(&model);
    save_checkpoint(&work, &model, "llama");
    for weights in ["int4", "int8", "fp8"] {
        let quantize = |flags: &str| {
            work.json(&format!("quantize in --head --weights {weights} --check other.txt {flags}"))
        };
        let plain = quantize(&format!("-o plain-{weights}"));
        let fitted = quantize(&format!("-o {weights} --data a.txt b.txt"));
        assert!(
            kld(&fitted) < 0.9 * kld(&plain),
            "{weights}: {} for {}",
            kld(&fitted),
            kld(&plain)
        );
        assert_eq!(fitted["bytes_after"], plain["bytes_after"]);
        assert_eq!(
            work.json(&format!("compare in {weights} --data other.txt"))["outputs"],
            fitted["outputs"]
        );
    }
}

#[test]
fn a_layer_that_stays_in_float_is_not_rescaled() {
    let work = with_text(&Gguf::llama(SMALL));
    let result = work.json(
        "quantize in.gguf -o out.gguf --data a.txt b.txt --exclude *attn_v* --exclude *ffn_up*",
    );
    assert!(
        result["tensors"]
            .as_object()
            .unwrap()
            .values()
            .all(|tensor| tensor["smoothing"].as_f64() <= Some(0.0))
    );
    assert!(kld(&result) < 1e-3);
}

#[test]
fn what_cannot_be_run_is_refused_by_name() {
    let refused = |change: &dyn Fn(&mut Gguf), words: &[&str]| {
        let mut model = Gguf::llama(SMALL);
        change(&mut model);
        let work = with_text(&model);
        work.run("quantize in.gguf -o out.gguf --data a.txt b.txt")
            .says(&["in.gguf"])
            .rejects_input(words);
        assert!(!work.path("out.gguf").exists());
        work.run("quantize in.gguf -o out.gguf").ok();
    };
    refused(
        &|model| _ = model.set("general.architecture", "gemma3"),
        &["gemma3", "Llama, Mistral"],
    );
    refused(&|model| _ = model.set("llama.expert_count", 8), &["experts"]);
    refused(&|model| _ = model.set("llama.rope.scaling.type", "longrope"), &["longrope"]);
    refused(&|model| _ = model.set("llama.block_count", 3), &["blk.2.attn_norm.weight is missing"]);
    refused(&|model| _ = model.set("llama.block_count", 1), &["blk.1.attn_k.weight is no part"]);
    refused(&|model| _ = model.set("llama.feed_forward_length", 32), &["ffn_gate", "[64, 32]"]);
    refused(&|model| _ = model.set("tokenizer.ggml.pre", "new"), &["new", "--tokenizer"]);

    let model = Gguf::llama(SMALL);
    let work = with_text(&model);
    save_checkpoint(&work, &model, "gemma");
    work.run("quantize in -o out --data a.txt b.txt").rejects_input(&[
        "config.json",
        "gemma",
        "Qwen3",
    ]);
    work.write("short.txt", "the cat");
    work.run("quantize in.gguf -o out.gguf --data short.txt").rejects_input(&["at least 256"]);
    work.run("quantize in.gguf -o a.txt --data a.txt b.txt").rejects_input(&["is the input"]);
    work.run("quantize in.gguf -o out.gguf --data a.txt --max-length 65")
        .rejects_usage(&["2 to 64"]);
    assert!(!work.path("out").exists() && !work.path("out.gguf").exists());
}

#[test]
fn text_that_repeats_is_not_trusted() {
    let work = with_text(&Gguf::llama(SMALL));
    work.write("texts/blank.txt", "\n")
        .write("texts/round.txt", "a quick cat sat on the mats.\n".repeat(90));
    let run = work.run("quantize in.gguf -o out.gguf --data texts --format json").ok();
    let run = run.says(&["blank.txt", "repeats what was fitted to"]);
    let result: Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(
        result["tensors"].as_object().unwrap().values().all(|tensor| tensor["damping"].is_null())
    );
}

#[test]
fn noise_is_not_written() {
    let mut model = Gguf::llama(SMALL);
    model.tensors.get_mut("output_norm.weight").unwrap().1.iter_mut().for_each(|gain| *gain *= 1e3);
    let work = with_text(&model);
    work.run("quantize in.gguf -o out.gguf --weights q4_0 --check other.txt")
        .rejects_input(&["noise"]);
    assert!(!work.path("out.gguf").exists());
}
