//! Small GGUF files, written without the product's code.

use std::collections::BTreeMap;

use crate::rng::Rng;

const ALIGNMENT: usize = 32;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// A value as it is stored, with its type in front.
#[derive(Clone, Debug, PartialEq)]
pub struct Value(pub Vec<u8>);

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

impl Value {
    fn new(kind: u32, bytes: &[u8]) -> Self {
        Self([&kind.to_le_bytes(), bytes].concat())
    }

    fn array(kind: u32, len: usize, bytes: &[u8]) -> Self {
        Self::new(ARRAY, &[&kind.to_le_bytes()[..], &(len as u64).to_le_bytes(), bytes].concat())
    }

    /// A list of strings.
    pub fn strings(texts: &[String]) -> Self {
        Self::array(
            STRING,
            texts.len(),
            &Vec::from_iter(texts.iter().flat_map(|text| string(text))),
        )
    }

    /// A list of floats.
    pub fn floats(values: &[f32]) -> Self {
        Self::array(6, values.len(), bytemuck::cast_slice(values))
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::new(4, &(number as u32).to_le_bytes())
    }
}

impl From<f32> for Value {
    fn from(number: f32) -> Self {
        Self::new(6, &number.to_le_bytes())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::new(STRING, &string(text))
    }
}

/// The sizes of a made-up Llama.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// How many blocks.
    pub blocks: usize,
    /// Of the hidden states.
    pub width: usize,
    /// Of the feed-forward layers.
    pub inner: usize,
}

/// A model whose tensors are all `f32`.
#[derive(Clone, Debug, Default)]
pub struct Gguf {
    /// Its metadata.
    pub keys: BTreeMap<String, Value>,
    /// Shapes, with the last index fastest, and values.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

/// The tokens of the made-up Llama: GPT-2's signs for a space and a newline, letters, and some pairs.
pub fn vocabulary() -> Vec<String> {
    let signs = "\u{120}\u{10a}.".chars().chain('a'..='z').map(String::from);
    signs.chain(["th", "the", "\u{120}the"].map(String::from)).collect()
}

/// Made-up words in those letters.
pub fn text(seed: u64, words: usize) -> String {
    let known = ["the", "cat", "sat", "on", "a", "warm", "mat.\n", "quick", "dogs", "jump", "by"];
    Rng::new(seed).vec(words, |rng| rng.pick(&known)).join(" ")
}

impl Gguf {
    /// Random weights, with four heads that share their keys in pairs, and a head of its own.
    pub fn llama(Sizes { blocks, width, inner }: Sizes) -> Self {
        let mut model = Self::default();
        let merges = ["t h", "th e", "\u{120} the"].map(String::from);
        model
            .set("general.architecture", "llama")
            .set("llama.block_count", blocks)
            .set("llama.context_length", 64)
            .set("llama.embedding_length", width)
            .set("llama.feed_forward_length", inner)
            .set("llama.attention.head_count", 4)
            .set("llama.attention.head_count_kv", 2)
            .set("llama.attention.layer_norm_rms_epsilon", 1e-5)
            .set("tokenizer.ggml.model", "gpt2")
            .set("tokenizer.ggml.pre", "gpt-2")
            .set("tokenizer.ggml.tokens", Value::strings(&vocabulary()))
            .set("tokenizer.ggml.merges", Value::strings(&merges))
            .set("tokenizer.chat_template", "{{ messages }}");
        let mut rng = Rng::new(0);
        let mut add = |name: String, shape: &[usize]| {
            let values = match *shape {
                [outputs, inputs] => {
                    rng.vec(outputs * inputs, |rng| rng.gaussian() / (inputs as f32).sqrt())
                }
                // A few strong channels, as real models have.
                _ => rng.vec(shape[0], |rng| rng.pick(&[0.5, 0.5, 0.5, 0.7, 0.7, 1.0, 1.0, 4.0])),
            };
            model.tensors.insert(format!("{name}.weight"), (shape.into(), values));
        };
        add("token_embd".into(), &[vocabulary().len(), width]);
        add("output".into(), &[vocabulary().len(), width]);
        add("output_norm".into(), &[width]);
        for block in 0..blocks {
            let modules: [(_, &[usize]); 9] = [
                ("attn_norm", &[width]),
                ("attn_q", &[width, width]),
                ("attn_k", &[width / 2, width]),
                ("attn_v", &[width / 2, width]),
                ("attn_output", &[width, width]),
                ("ffn_norm", &[width]),
                ("ffn_gate", &[inner, width]),
                ("ffn_up", &[inner, width]),
                ("ffn_down", &[width, inner]),
            ];
            modules
                .into_iter()
                .for_each(|(module, shape)| add(format!("blk.{block}.{module}"), shape));
        }
        model
    }

    /// Adds or replaces a key.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.keys.insert(key.into(), value.into());
        self
    }

    /// All that comes before the tensors' values.
    pub fn header(&self) -> Vec<u8> {
        let mut out = b"GGUF\x03\0\0\0".to_vec();
        out.extend(
            [self.tensors.len(), self.keys.len()]
                .iter()
                .flat_map(|&len| (len as u64).to_le_bytes()),
        );
        self.keys.iter().for_each(|(key, value)| out.extend(entry(key, value)));
        let mut offset = 0;
        for (name, (shape, values)) in &self.tensors {
            out.extend(string(name));
            out.extend((shape.len() as u32).to_le_bytes());
            out.extend(shape.iter().rev().flat_map(|&extent| (extent as u64).to_le_bytes()));
            out.extend(0_u32.to_le_bytes());
            out.extend((offset as u64).to_le_bytes());
            offset += size_of_val(&values[..]).next_multiple_of(ALIGNMENT);
        }
        out
    }

    /// The file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = self.header();
        for (_, values) in self.tensors.values() {
            out.resize(out.len().next_multiple_of(ALIGNMENT), 0);
            out.extend(bytemuck::cast_slice::<_, u8>(values));
        }
        out
    }
}

/// The bytes of a key with its value.
pub fn entry(key: &str, value: &Value) -> Vec<u8> {
    [&string(key)[..], &value.0].concat()
}
