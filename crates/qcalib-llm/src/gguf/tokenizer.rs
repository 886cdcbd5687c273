//! The tokenizer in a file's metadata, in the form of a `tokenizer.json`.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::file::Gguf;
use super::metadata::{Metadata, needed};
use crate::error::{Context, Result, bail, ensure};

const ADVICE: &str = "name the model's tokenizer.json with --tokenizer";
/// SentencePiece's sign for a space.
const SPACE: &str = "\u{2581}";
/// No piece is longer, and splitting one every way takes time in the square of its length.
const LONGEST_PIECE: usize = 256;

// The kinds of tokens that are matched whole.
const CONTROL: f64 = 3.0;
const USER_DEFINED: f64 = 4.0;

// How each family cuts text into words before it merges their bytes.
const GPT2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
const LLAMA3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const TEKKEN: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const DIGIT: &str = r"\p{N}";
const DEEPSEEK_CODER: [&str; 5] =
    [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", DIGIT];

/// What `tokenizer.ggml.pre` stands for.
struct Family {
    /// Each cuts the pieces of the one before.
    patterns: &'static [&'static str],
    /// Whether a word that is a token is taken whole, and a text starts with a token of its own.
    is_like_llama3: bool,
}

impl Family {
    fn named(name: &str) -> Option<Self> {
        let (patterns, is_like_llama3): (&[_], _) = match name {
            "llama3" | "llama-v3" | "llama-bpe" | "falcon3" | "midm-2.0" => (&[LLAMA3], true),
            "tekken" | "pixtral" => (&[TEKKEN], true),
            "dbrx" | "smaug-bpe" => (&[LLAMA3], false),
            "qwen2" | "deepseek-r1-qwen" | "megrez" | "kormo" | "stablelm2" => (&[QWEN2], false),
            "smollm" | "starcoder" | "refact" | "command-r" | "minerva-7b" => {
                (&[DIGIT, GPT2], false)
            }
            "gpt-2" | "phi-2" | "olmo" | "mpt" | "mellum" | "trillion" | "granite-docling" => {
                (&[GPT2], false)
            }
            "deepseek-coder" => (&DEEPSEEK_CODER, false),
            _ => return None,
        };
        Some(Self { patterns, is_like_llama3 })
    }
}

impl Gguf {
    /// The text of a `tokenizer.json` that gives the tokens that llama.cpp would.
    ///
    /// # Errors
    /// If the tokenizer is damaged, or of a kind that is not known.
    pub fn tokenizer(&self) -> Result<String> {
        Ok(describe(&self.metadata).at(|| self)?.to_string())
    }
}

fn key(name: &str) -> String {
    format!("tokenizer.ggml.{name}")
}

fn describe(metadata: &Metadata) -> Result<Value> {
    let kind = metadata.text(&key("model"))?.unwrap_or("none".into());
    let is_known = ["gpt2", "llama"].contains(&&*kind);
    ensure!(is_known, "its tokenizer is of the kind {kind}, which is not read: {ADVICE}");
    let tokens = needed(&key("tokens"), metadata.strings(&key("tokens"))?)?;
    // The first of two tokens that are spelt alike counts.
    let ids = HashMap::from_iter(tokens.iter().enumerate().rev().map(|(id, token)| (&**token, id)));
    let vocabulary = Vocabulary { metadata, tokens: &tokens, ids };
    let (mut tokenizer, has_start) = match &*kind {
        "gpt2" => vocabulary.of_bytes()?,
        _ => (vocabulary.of_pieces()?, true),
    };
    tokenizer["version"] = json!("1.0");
    tokenizer["model"]["type"] = json!("BPE");
    tokenizer["model"]["vocab"] = json!(vocabulary.ids);
    tokenizer["added_tokens"] = vocabulary.matched_whole()?;
    if metadata.flag(&key("add_bos_token"))?.unwrap_or(has_start) {
        tokenizer["post_processor"] = vocabulary.with_start()?;
    }
    Ok(tokenizer)
}

struct Vocabulary<'a> {
    metadata: &'a Metadata,
    tokens: &'a [Cow<'a, str>],
    ids: HashMap<&'a str, usize>,
}

impl Vocabulary<'_> {
    /// GPT-2's byte-level BPE, and whether a text starts with a token unless the file says.
    fn of_bytes(&self) -> Result<(Value, bool)> {
        let name = self.metadata.text(&key("pre"))?.unwrap_or("default".into());
        let Some(family) = Family::named(&name) else {
            bail!("its way to cut text into words, {name}, is not known: {ADVICE}")
        };
        let split = |pattern| json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        let steps = Vec::from_iter(family.patterns.iter().map(split).chain([bytes]));
        let merges = needed(&key("merges"), self.metadata.strings(&key("merges"))?)?;
        let merges = Vec::from_iter(merges.iter().filter_map(|merge| merge.split_once(' ')));
        let tokenizer = json!({
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {"merges": merges, "ignore_merges": family.is_like_llama3},
        });
        Ok((tokenizer, family.is_like_llama3))
    }

    /// SentencePiece's BPE, which joins the two neighbours that give the best-scored piece.
    fn of_pieces(&self) -> Result<Value> {
        let scores = self.of_each_token("scores")?;
        let mut best_first = Vec::from_iter(0..self.tokens.len());
        best_first.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let pieces = best_first.into_iter().map(|id| &self.tokens[id]);
        let mut merges = Vec::new();
        for piece in pieces.filter(|piece| piece.len() <= LONGEST_PIECE) {
            let halves = piece.char_indices().skip(1).map(|(at, _)| piece.split_at(at));
            merges.extend(
                halves.filter(|(a, b)| self.ids.contains_key(a) && self.ids.contains_key(b)),
            );
        }
        let mut steps =
            vec![json!({"type": "Replace", "pattern": {"String": " "}, "content": SPACE})];
        if self.metadata.flag(&key("add_space_prefix"))?.unwrap_or(true) {
            steps.insert(0, json!({"type": "Prepend", "prepend": SPACE}));
        }
        Ok(json!({
            "normalizer": {"type": "Sequence", "normalizers": steps},
            "model": {"merges": merges, "byte_fallback": true},
        }))
    }

    /// Zeros if the key is not there.
    fn of_each_token(&self, name: &str) -> Result<Vec<f64>> {
        let count = self.tokens.len();
        let numbers = self.metadata.numbers(&key(name))?.unwrap_or_else(|| vec![0.0; count]);
        ensure!(numbers.len() >= count, "key {} has too few values for {count} tokens", key(name));
        Ok(numbers)
    }

    fn matched_whole(&self) -> Result<Value> {
        let kinds = self.of_each_token("token_type")?;
        let is_matched = |&(id, token): &(usize, &Cow<str>)| {
            [CONTROL, USER_DEFINED].contains(&kinds[id])
                && !token.is_empty()
                && self.ids[&**token] == id
        };
        let describe = |(id, token)| {
            json!({
                "id": id,
                "content": token,
                "special": kinds[id] == CONTROL,
                "normalized": false,
                "single_word": false,
                "lstrip": false,
                "rstrip": false,
            })
        };
        Ok(self.tokens.iter().enumerate().filter(is_matched).map(describe).collect())
    }

    fn with_start(&self) -> Result<Value> {
        let id = self.metadata.count(&key("bos_token_id"))?.unwrap_or(1);
        let Some(token) = self.tokens.get(id as usize) else {
            bail!("key {} is {id}, but there are {} tokens", key("bos_token_id"), self.tokens.len())
        };
        let start = json!({"SpecialToken": {"id": token, "type_id": 0}});
        let [first, second] = ["A", "B"].map(|id| json!({"Sequence": {"id": id, "type_id": 0}}));
        Ok(json!({
            "type": "TemplateProcessing",
            "single": [start, first],
            "pair": [start, first, second],
            "special_tokens": {&**token: {"id": token, "ids": [id], "tokens": [token]}},
        }))
    }
}
