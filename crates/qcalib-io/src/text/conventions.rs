//! What the files beside a tokenizer say about lengths, sides and special tokens.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Result;
use crate::settings::read_settings;

/// These count positions from one past the padding id, so the first few are never used.
const POSITIONS_AFTER_PADDING: [&str; 17] = [
    "altclip_text_model",
    "bridgetower_text_model",
    "camembert",
    "clap_text_model",
    "data2vec-text",
    "esm",
    "ibert",
    "layoutlmv3",
    "lilt",
    "longformer",
    "luke",
    "mpnet",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
];
/// How the classes of causal language models end.
const CAUSAL: [&str; 2] = ["ForCausalLM", "LMHeadModel"];

/// A file that is not there says nothing.
#[derive(Default)]
pub(super) struct Conventions {
    /// `tokenizer_config.json`.
    pub(super) tokenizer: Value,
    /// `config.json`.
    pub(super) model: Value,
    /// The files that were read.
    pub(super) files: Vec<PathBuf>,
}

impl Conventions {
    /// The `config.json` beside the model wins over that beside the tokenizer.
    pub(super) fn read(tokenizer: &Path, model: &Path) -> Result<Self> {
        let mut files = Vec::new();
        let mut first = |paths: &[PathBuf]| {
            let Some(path) = paths.iter().find(|path| path.exists()) else {
                return Ok(Value::Null);
            };
            files.push(path.clone());
            read_settings(path).map(Value::Object)
        };
        let settings = first(&[tokenizer.with_file_name("tokenizer_config.json")])?;
        let model = first(&[model, tokenizer].map(|path| path.with_file_name("config.json")))?;
        Ok(Self { tokenizer: settings, model, files })
    }

    /// The least of the tokenizer's length and the positions that the model has.
    pub(super) fn max_length(&self) -> Option<usize> {
        // "No limit" is written as 1e30, which is no integer.
        let stated = self.tokenizer["model_max_length"].as_u64();
        let text_model = self.model.get("text_config").unwrap_or(&self.model);
        let least = stated.into_iter().chain(positions(text_model)).min()?;
        least.try_into().ok()
    }

    /// Whether a setting such as `truncation_side` is "left". `None` if it is not stated.
    pub(super) fn is_left(&self, setting: &str) -> Option<bool> {
        self.tokenizer[setting].as_str().map(|side| side == "left")
    }

    /// The token for a role such as `pad_token`.
    pub(super) fn token(&self, role: &str) -> Option<&str> {
        self.tokenizer[role].as_str().or(self.tokenizer[role]["content"].as_str())
    }

    pub(super) fn is_causal(&self) -> bool {
        let class = self.model["architectures"][0].as_str().unwrap_or_default();
        CAUSAL.iter().any(|ending| class.ends_with(ending))
    }
}

fn positions(model: &Value) -> Option<u64> {
    let rows = model["max_position_embeddings"].as_u64().or(model["n_positions"].as_u64())?;
    let family = model["model_type"].as_str().unwrap_or_default();
    let unused = match POSITIONS_AFTER_PADDING.contains(&family) {
        true => model["pad_token_id"].as_u64().unwrap_or(1).saturating_add(1),
        false => 0,
    };
    Some(rows.saturating_sub(unused))
}
