//! The decoder that a file's metadata describes, as llama.cpp reads it.

use std::ops::Range;
use std::sync::Arc;

use qcalib::Cpu;

use super::file::Gguf;
use super::metadata::{Metadata, needed};
use super::types::Coding;
use crate::decoder::{Decoder, Names, Pairs, Rope, Shape, Tensors, Yarn};
use crate::error::{Context, Result, bail, ensure};
use crate::floats::round_to;

/// What each frequency is divided by, as Llama 3 stores its scaling.
const ROPE_FACTORS: &str = "rope_freqs.weight";

/// The model as something that can be run.
///
/// # Errors
/// If its architecture is another, or its tensors do not fit its metadata.
pub fn decoder(model: &Arc<Gguf>) -> Result<Decoder> {
    let shape = shape(model).at(|| model)?;
    Decoder::new(shape, &Names::GGUF, Arc::<Gguf>::clone(model))
}

/// The keys that start with the architecture's name.
pub(super) struct Settings<'a> {
    metadata: &'a Metadata,
    pub(super) architecture: String,
}

impl<'a> Settings<'a> {
    pub(super) fn new(metadata: &'a Metadata) -> Result<Self> {
        Ok(Self { metadata, architecture: metadata.architecture()?.into() })
    }

    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.architecture)
    }

    /// For a setting with one value for each block, the first block's.
    pub(super) fn first(&self, name: &str) -> Result<Option<u64>> {
        let all = self.metadata.numbers(&self.key(name))?.unwrap_or_default();
        Ok(all.first().map(|&first| first as u64))
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        self.metadata.number(&self.key(name))
    }

    /// llama.cpp takes zero to mean that it is not set.
    fn positive(&self, name: &str) -> Result<Option<f64>> {
        let number = self.number(name)?.filter(|&number| number != 0.0);
        ensure!(number.is_none_or(|number| number > 0.0), "key {} is negative", self.key(name));
        Ok(number)
    }

    fn extent(&self, name: &str, default: Option<usize>) -> Result<usize> {
        let key = self.key(name);
        let value = self.metadata.count(&key)?.or(default.map(|default| default as u64));
        Shape::extent(&key, needed(&key, value)?)
    }
}

fn shape(model: &Gguf) -> Result<Shape> {
    let settings = Settings::new(&model.metadata)?;
    let architecture = &*settings.architecture;
    let pairs = match architecture {
        "llama" => Pairs::Neighbours,
        "qwen2" | "qwen3" => Pairs::Halves,
        other => bail!("{}", Decoder::refusal(other)),
    };
    let has_experts = settings.first("expert_count")?.is_some_and(|count| count > 0);
    ensure!(!has_experts, "{}", Decoder::refusal(&format!("{architecture} with experts")));
    let is_causal = settings.number("attention.causal")? != Some(0.0);
    ensure!(is_causal, "{}", Decoder::refusal(&format!("{architecture} that is not causal")));

    let width = settings.extent("embedding_length", None)?;
    let heads = settings.extent("attention.head_count", None)?;
    let head_width = settings.extent("attention.key_length", Some(width / heads))?;
    for name in ["attention.value_length", "rope.dimension_count"] {
        let own = settings.extent(name, Some(head_width))?;
        ensure!(own == head_width, "{} is {own}, but a head has {head_width}", settings.key(name));
    }
    const EPSILON: &str = "attention.layer_norm_rms_epsilon";
    let attention_scale = settings.positive("attention.scale")?;
    Ok(Shape {
        blocks: settings.extent("block_count", None)?,
        width,
        inner_width: settings.extent("feed_forward_length", None)?,
        heads,
        key_heads: settings.extent("attention.head_count_kv", Some(heads))?,
        head_width,
        context: settings.extent("context_length", None)?,
        epsilon: needed(&settings.key(EPSILON), settings.number(EPSILON)?)? as f32,
        attention_scale: attention_scale.unwrap_or((head_width as f64).sqrt().recip()) as f32,
        normalizes_heads: architecture == "qwen3",
        reach: Vec::new(),
        is_tied: model.tensor("output.weight").is_none(),
        rope: rope(model, &settings, pairs, head_width)?,
    })
}

fn rope(model: &Gguf, settings: &Settings, pairs: Pairs, head_width: usize) -> Result<Rope> {
    let base = settings.positive("rope.freq_base")?.unwrap_or(10_000.0);
    let mut rope = Rope::new(pairs, head_width, base)?;
    if let Some(tensor) = model.tensor(ROPE_FACTORS) {
        let count = rope.frequencies.len();
        ensure!(tensor.shape == [count], "tensor {ROPE_FACTORS} does not have {count} values");
        let factors = model.floats(Cpu::detect(), ROPE_FACTORS, 0..count)?;
        rope.stretch(|pair, _| factors[pair].into());
    }
    let older = settings.positive("rope.scale_linear")?;
    let factor = settings.positive("rope.scaling.factor")?.or(older).unwrap_or(1.0);
    match model.metadata.text(&settings.key("rope.scaling.type"))?.as_deref() {
        Some("none") => {}
        None | Some("linear") => rope.stretch(|_, _| factor),
        Some("yarn") => {
            let context = settings.extent("context_length", None)?;
            let context = settings.extent("rope.scaling.original_context_length", Some(context))?;
            let yarn = Yarn::new(factor, context as f64);
            rope.stretch_by_yarn(&yarn);
            rope.gain = yarn.gain(1.0);
        }
        Some(other) => bail!("{}", Decoder::refusal(&format!("RoPE scaling {other}"))),
    }
    rope.gain *= settings.positive("rope.scaling.attn_factor")?.unwrap_or(1.0);
    Ok(rope)
}

impl Tensors for Gguf {
    fn names(&self) -> Vec<&str> {
        self.tensors().map(|tensor| &*tensor.name).filter(|&name| name != ROPE_FACTORS).collect()
    }

    fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensor(name).map(|tensor| &*tensor.shape)
    }

    fn rows(&self, cpu: Cpu, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
        let width = self.tensor(name).map_or(0, |tensor| tensor.width());
        self.floats(cpu, name, rows.start * width..rows.end * width)
    }

    fn round_as_stored(&self, cpu: Cpu, name: &str, values: &mut [f32]) -> Result<()> {
        match self.tensor(name).map(|tensor| tensor.kind.coding) {
            Some(Coding::Floats(element)) => round_to(cpu, element, values),
            _ => Ok(()),
        }
    }

    /// llama.cpp multiplies each block of weights by as long a block of 8-bit inputs.
    fn input_block(&self, name: &str) -> Option<usize> {
        let Coding::Blocks(format) = self.tensor(name)?.kind.coding else { return None };
        Some(format.block_len())
    }
}
