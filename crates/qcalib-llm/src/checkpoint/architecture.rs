//! The decoder that a `config.json` describes, as transformers reads it.

use std::f64::consts::TAU;
use std::sync::Arc;

use serde_json::Value;

use super::config::Config;
use super::restore::Restored;
use super::stored::Checkpoint;
use crate::decoder::{Decoder, Names, Pairs, Rope, Shape, Tensors, Yarn};
use crate::error::{Context, Error, Result, bail, ensure};

/// A checkpoint, in float or in the compressed-tensors layout, as something that can be run.
///
/// # Errors
/// If its architecture is another, or its tensors do not fit its configuration.
pub fn decoder(checkpoint: &Arc<Checkpoint>, config: &Config) -> Result<Decoder> {
    let mut shape = shape(config).at(|| config)?;
    let tensors = Restored::new(checkpoint, config)?;
    shape.is_tied &= tensors.shape("lm_head.weight").is_none();
    Decoder::new(shape, &Names::TRANSFORMERS, Arc::new(tensors))
}

/// An object of settings, in which null is the same as nothing.
#[derive(Clone, Copy)]
struct Settings<'a>(&'a Value);

impl Settings<'_> {
    fn extent(self, name: &str, default: Option<usize>) -> Result<usize> {
        match (&self.0[name], default) {
            (Value::Null, Some(default)) => Shape::extent(name, default as u64),
            (Value::Null, None) => bail!("{name} is missing"),
            (value, _) => Shape::extent(name, value.as_u64().unwrap_or(0)),
        }
    }

    fn positive(self, name: &str) -> Result<Option<f64>> {
        let (value, number) = (&self.0[name], self.0[name].as_f64().filter(|&number| number > 0.0));
        ensure!(value.is_null() || number.is_some(), "{name} is {value}, and no positive number");
        Ok(number)
    }

    fn needed(self, name: &str) -> Result<f64> {
        self.positive(name)?.ok_or_else(|| Error::Input(format!("its RoPE scaling has no {name}")))
    }
}

/// Where a setting is missing, transformers has a default for each family.
fn shape(config: &Config) -> Result<Shape> {
    let (family, all) = (config.family().unwrap_or("no model_type"), Settings(config.settings()));
    let is_known = ["llama", "mistral", "qwen2", "qwen3"].contains(&family);
    ensure!(is_known, "{}", Decoder::refusal(family));
    let activation = all.0["hidden_act"].as_str().unwrap_or("silu");
    let is_silu = ["silu", "swish"].contains(&activation);
    ensure!(is_silu, "{}", Decoder::refusal(&format!("{family} with {activation}")));

    let (width, heads) =
        (all.extent("hidden_size", None)?, all.extent("num_attention_heads", None)?);
    let head_width =
        all.extent("head_dim", Some(if family == "qwen3" { 128 } else { width / heads }))?;
    let blocks = all.extent("num_hidden_layers", None)?;
    let context = all.extent("max_position_embeddings", Some(2048))?;
    Ok(Shape {
        blocks,
        width,
        inner_width: all.extent("intermediate_size", None)?,
        heads,
        key_heads: all.extent("num_key_value_heads", Some(heads))?,
        head_width,
        context,
        epsilon: all.0["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
        attention_scale: (head_width as f32).sqrt().recip(),
        normalizes_heads: family == "qwen3",
        reach: reach(all, family, blocks)?,
        is_tied: config.ties_head(),
        rope: rope(all, head_width, context)?,
    })
}

fn reach(all: Settings, family: &str, blocks: usize) -> Result<Vec<Option<usize>>> {
    const WINDOW: &str = "sliding_window";
    let slides = family == "mistral" || family != "llama" && all.0["use_sliding_window"] == true;
    if !slides || all.0.get(WINDOW).is_some_and(Value::is_null) {
        return Ok(Vec::new());
    }
    let window = all.extent(WINDOW, Some(4096))?;
    let first_sliding = all.0["max_window_layers"].as_u64().unwrap_or(28) as usize;
    let slides = |block: usize| match all.0["layer_types"][block].as_str() {
        _ if family == "mistral" => true,
        Some(kind) => kind == "sliding_attention",
        None => block >= first_sliding,
    };
    Ok((0..blocks).map(|block| slides(block).then_some(window)).collect())
}

fn rope(all: Settings, head_width: usize, context: usize) -> Result<Rope> {
    // transformers 5 gathered these settings under a new name.
    let older = Some(&all.0["rope_scaling"]).filter(|older| !older.is_null());
    let own = Settings(older.unwrap_or(&all.0["rope_parameters"]));
    let either = |name| Ok::<_, Error>(own.positive(name)?.or(all.positive(name)?));
    let is_whole = either("partial_rotary_factor")?.is_none_or(|share| share == 1.0);
    ensure!(is_whole, "{}", Decoder::refusal("RoPE on a part of each head"));
    let mut rope = Rope::new(Pairs::Halves, head_width, either("rope_theta")?.unwrap_or(10_000.0))?;
    let trained = either("original_max_position_embeddings")?.unwrap_or(context as f64);
    match own.0["rope_type"].as_str().or(own.0["type"].as_str()).unwrap_or("default") {
        // Dynamic scaling starts past the context, which no window does.
        "default" | "dynamic" => {}
        "linear" => {
            let factor = own.needed("factor")?;
            rope.stretch(|_, _| factor);
        }
        "llama3" => {
            let (slow, fast) = (own.needed("low_freq_factor")?, own.needed("high_freq_factor")?);
            let share = |_, frequency: f64| (fast - trained * frequency / TAU) / (fast - slow);
            rope.stretch_in_part(own.needed("factor")?, share);
        }
        "yarn" => {
            let mut yarn =
                Yarn::new(own.positive("factor")?.unwrap_or(context as f64 / trained), trained);
            yarn.fast_turns = own.positive("beta_fast")?.unwrap_or(yarn.fast_turns);
            yarn.slow_turns = own.positive("beta_slow")?.unwrap_or(yarn.slow_turns);
            yarn.is_truncated = own.0["truncate"] != false;
            rope.stretch_by_yarn(&yarn);
            let weight = |name: &str| own.0[name].as_f64().filter(|&weight| weight != 0.0);
            let usual = match (weight("mscale"), weight("mscale_all_dim")) {
                (Some(own), Some(common)) => yarn.gain(own) / yarn.gain(common),
                _ => yarn.gain(1.0),
            };
            rope.gain = own.positive("attention_factor")?.unwrap_or(usual);
        }
        other => bail!("{}", Decoder::refusal(&format!("RoPE scaling {other}"))),
    }
    Ok(rope)
}
