//! The type that llama.cpp's mixture of each name gives each tensor.
//!
//! Users choose a file by that name, and expect its size and speed. So this follows llama.cpp, which
//! goes by the tensors' names, where the rest of this project goes by measured error.

use qkernels::ggml::Format;

use super::architecture::Settings;
use super::file::Gguf;
use super::header::Tensor;
use crate::decoder::Names;
use crate::error::Result;

/// What a GGUF file's matrices become, under llama.cpp's name for the mixture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(non_camel_case_types)]
pub enum GgufWeights {
    /// 8.5 bits for each weight.
    #[default]
    Q8_0,
    /// 4.5 bits, evenly spaced.
    Q4_0,
    /// 4.5 bits, spaced as weights are.
    IQ4_NL,
    /// 4.5 bits with offsets, and 6.6 for a part of the matrices.
    Q4_K_M,
}

impl GgufWeights {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Q8_0, Self::Q4_0, Self::IQ4_NL, Self::Q4_K_M];

    /// `q8_0`, `q4_0`, `iq4_nl` or `q4_k_m`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Q8_0 => "q8_0",
            Self::Q4_0 => "q4_0",
            Self::IQ4_NL => "iq4_nl",
            Self::Q4_K_M => "q4_k_m",
        }
    }

    /// The value of `general.file_type`.
    pub(super) fn file_type(self) -> u32 {
        match self {
            Self::Q8_0 => 7,
            Self::Q4_0 => 2,
            Self::IQ4_NL => 25,
            Self::Q4_K_M => 15,
        }
    }

    fn usual(self) -> Format {
        match self {
            Self::Q8_0 => Format::Q8_0,
            Self::Q4_0 => Format::Q4_0,
            Self::IQ4_NL => Format::IQ4_NL,
            Self::Q4_K_M => Format::Q4_K,
        }
    }
}

/// A tensor's place among those of its kind.
#[derive(Clone, Copy)]
struct Place {
    index: usize,
    count: usize,
}

impl Place {
    fn is_early(self) -> bool {
        self.index < self.count / 8
    }

    /// The first and the last eighth, and every third between them.
    fn gets_more_bits(self) -> bool {
        self.is_early()
            || self.index >= 7 * self.count / 8
            || (self.index - self.count / 8) % 3 == 2
    }
}

/// It counts the tensors, which must come in the order of their blocks and names.
pub(super) struct Mixture {
    weights: GgufWeights,
    /// llama.cpp chooses otherwise when it has an importance matrix.
    has_data: bool,
    /// Pieces of the names of the tensors that keep eight bits in this architecture.
    delicate: &'static [&'static str],
    is_falcon: bool,
    is_tied: bool,
    experts: u64,
    /// Whether four heads or more share their values.
    shares_values: bool,
    /// Whether llama.cpp takes it for a model of 70 billion weights.
    is_70b: bool,
    values: Place,
    downs: Place,
}

impl Mixture {
    pub(super) fn new(model: &Gguf, weights: GgufWeights, has_data: bool) -> Result<Self> {
        let settings = Settings::new(&model.metadata)?;
        let blocks = settings.first("block_count")?.unwrap_or(0).min(u32::MAX.into()) as usize;
        let heads = settings.first("attention.head_count")?.unwrap_or(0);
        let key_heads = settings.first("attention.head_count_kv")?.unwrap_or(heads);
        let values = model.tensors().filter(|tensor| makes_values(&tensor.name)).count();
        Ok(Self {
            weights,
            has_data,
            delicate: match &*settings.architecture {
                "glm5-next" => &["attn_q_a", "attn_q_b", "nextn.eh_proj"],
                "muse-spark" => &["ffn_latent", "attn_gate.weight"],
                _ => &[],
            },
            is_falcon: settings.architecture == "falcon",
            is_tied: model.tensor("output.weight").is_none(),
            experts: settings.first("expert_count")?.unwrap_or(0),
            shares_values: heads.checked_div(key_heads).is_some_and(|sharing| sharing >= 4),
            is_70b: match (&*settings.architecture, blocks) {
                ("llama", 80) => heads != key_heads,
                ("qwen2" | "deci" | "olmo", 80) | ("jais2", 68) => true,
                _ => false,
            },
            values: Place { index: 0, count: values },
            downs: Place { index: 0, count: blocks },
        })
    }

    /// `None` if its rows are not whole blocks of any format.
    pub(super) fn next(&mut self, tensor: &Tensor) -> Option<Format> {
        let wanted = self.wanted(tensor);
        let smaller_blocks = match wanted {
            Format::Q4_K => Format::Q5_0,
            Format::Q5_K => Format::Q5_1,
            Format::Q6_K => Format::Q8_0,
            small => small,
        };
        [wanted, smaller_blocks]
            .into_iter()
            .find(|format| tensor.width().is_multiple_of(format.block_len()))
    }

    fn wanted(&mut self, tensor: &Tensor) -> Format {
        let (name, usual) = (&*tensor.name, self.weights.usual());
        let is_table = ["token_embd.weight", "per_layer_token_embd.weight"].contains(&name);
        let has_eight_experts = self.experts == 8;
        if usual == Format::Q8_0 || self.delicate.iter().any(|piece| name.contains(piece)) {
            Format::Q8_0
        } else if name == "output.weight" || is_table && self.is_tied {
            if self.is_falcon { Format::Q8_0 } else { Format::Q6_K }
        } else if makes_values(name) {
            let format = self.of_values();
            self.values.index += 1;
            if has_eight_experts { Format::Q8_0 } else { format }
        } else if name.contains("attn_k.weight") && has_eight_experts {
            Format::Q8_0
        } else if name.contains("attn_output.weight") && has_eight_experts && !self.is_falcon {
            if usual == Format::Q4_0 { usual } else { Format::Q5_K }
        } else if name.contains("ffn_down") {
            // With experts a block may have several such tensors.
            let block = Names::GGUF.block_of(name).filter(|_| self.experts > 1);
            let place = Place { index: block.unwrap_or(self.downs.index), ..self.downs };
            self.downs.index += 1;
            self.of_down(place)
        } else {
            usual
        }
    }

    fn of_values(&self) -> Format {
        match self.weights {
            GgufWeights::IQ4_NL if self.shares_values => Format::Q5_K,
            GgufWeights::Q4_K_M if self.values.gets_more_bits() => Format::Q6_K,
            GgufWeights::Q4_K_M if self.is_70b => Format::Q5_K,
            other => other.usual(),
        }
    }

    fn of_down(&self, place: Place) -> Format {
        match self.weights {
            GgufWeights::Q4_K_M if self.is_falcon && place.index >= place.count / 16 => {
                if place.gets_more_bits() { Format::Q5_K } else { Format::Q4_K }
            }
            GgufWeights::Q4_K_M if place.gets_more_bits() => Format::Q6_K,
            GgufWeights::IQ4_NL if place.is_early() && !self.has_data => Format::Q5_K,
            GgufWeights::Q4_0 if place.is_early() && self.has_data => Format::Q4_1,
            other => other.usual(),
        }
    }
}

fn makes_values(name: &str) -> bool {
    let kinds = ["attn_v.weight", "attn_qkv.weight", "attn_qkv_gate.weight", "attn_kv_b.weight"];
    kinds.iter().any(|kind| name.contains(kind))
}
