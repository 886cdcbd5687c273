//! A checkpoint's `config.json`.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::weights::Format;
use crate::error::{Context, Error, Result, ensure};

pub(super) const FILE: &str = "config.json";
const KEY: &str = "quantization_config";
const MOST_BYTES: u64 = 64 << 20;

pub(super) struct Config {
    /// Kept as it is, since Python writes `Infinity` and `NaN`, which JSON lacks.
    text: String,
    members: Map<String, Value>,
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let place = path.display();
        ensure!(path.is_file(), "{place} is missing, and no loader can do without it");
        if path.metadata().at(|| &place)?.len() > MOST_BYTES {
            return Err(Error::Limit(format!("{place}: more than {} MiB", MOST_BYTES >> 20)));
        }
        let text = fs::read_to_string(&path).at(|| &place)?;
        let text = text.trim_start_matches('\u{feff}').trim().to_owned();
        let members: Map<_, _> =
            serde_json::from_str(&text.replace("Infinity", "0").replace("NaN", "0"))
                .map_err(Error::input)
                .at(|| &place)?;
        let is_float = members.get(KEY).is_none_or(Value::is_null);
        ensure!(is_float, "{place} has a {KEY}: the checkpoint is already quantized");
        Ok(Self { text, members })
    }

    pub(super) fn ties_head(&self) -> bool {
        self.members.get("tie_word_embeddings") == Some(&Value::Bool(true))
    }

    /// The same text, with the description of the quantized layers as its last member.
    pub(super) fn describing(&self, format: Format, targets: &[String]) -> String {
        let (layout, kind, bits) = match format {
            Format::Int8 => ("pack-quantized", "int", 8),
            Format::Int4 { .. } => ("pack-quantized", "int", 4),
            Format::Fp8 => ("naive-quantized", "float", 8),
        };
        let weights = json!({
            "type": kind,
            "num_bits": bits,
            "symmetric": true,
            "dynamic": false,
            "strategy": if format.block().is_some() { "group" } else { "channel" },
            "group_size": format.block(),
        });
        let description = json!({
            "quant_method": "compressed-tensors",
            "quantization_status": "compressed",
            "format": layout,
            "config_groups": {"group_0": {"targets": targets, "weights": weights, "format": layout}},
            "ignore": [],
        });
        let open = self.text[..self.text.len() - 1].trim_end();
        let comma = if self.members.is_empty() { "" } else { "," };
        let description = format!("{description:#}").replace('\n', "\n  ");
        format!("{open}{comma}\n  \"{KEY}\": {description}\n}}\n")
    }
}
