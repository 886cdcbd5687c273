//! A checkpoint's `config.json`.

use std::fs;
use std::path::Path;

use qcalib_io::read_settings;
use serde_json::{Map, Value, json};

use super::weights::Format;
use crate::error::{Context, Result, ensure};

pub(super) const FILE: &str = "config.json";
const KEY: &str = "quantization_config";
const FAMILY: &str = "model_type";

pub(super) struct Config {
    /// Kept as it is, since Python writes `Infinity` and `NaN`, which JSON lacks.
    text: String,
    members: Map<String, Value>,
}

/// The modules that are quantized, as compressed-tensors matches them.
pub(super) struct Modules {
    pub(super) targets: Vec<String>,
    pub(super) ignore: Vec<String>,
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let place = path.display();
        ensure!(path.is_file(), "{place} is missing, and no loader can do without it");
        let members = read_settings(&path)?;
        let is_float = members.get(KEY).is_none_or(Value::is_null);
        ensure!(is_float, "{place} has a {KEY}: the checkpoint is already quantized");
        let text = fs::read_to_string(&path).at(|| &place)?;
        Ok(Self { text: text.trim_start_matches('\u{feff}').trim().to_owned(), members })
    }

    pub(super) fn family(&self) -> Option<&str> {
        self.members.get(FAMILY)?.as_str()
    }

    /// The families of the model's parts, such as its language model, however deep they lie.
    pub(super) fn parts(&self) -> Vec<&str> {
        let (mut families, mut pending) = (Vec::new(), Vec::from_iter(self.members.values()));
        while let Some(value) = pending.pop() {
            families.extend(value[FAMILY].as_str());
            pending.extend(value.as_object().into_iter().flat_map(Map::values));
        }
        families
    }

    pub(super) fn ties_head(&self) -> bool {
        const TIES: &str = "tie_word_embeddings";
        let of_text_model = || self.members.get("text_config")?.get(TIES);
        self.members.get(TIES).or_else(of_text_model) == Some(&Value::Bool(true))
    }

    /// The same text, with the description of the quantized layers as its last member.
    pub(super) fn describing(&self, format: Format, modules: &Modules) -> String {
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
        let group = json!({"targets": modules.targets, "weights": weights, "format": layout});
        let description = json!({
            "quant_method": "compressed-tensors",
            "quantization_status": "compressed",
            "format": layout,
            "config_groups": {"group_0": group},
            "ignore": modules.ignore,
            // transformers then restores each weight that has scales as it loads it, whatever it
            // has renamed it to. Otherwise it waits for the whole model's first run, and code that
            // reads a weight before that, as `generate` may, finds none.
            "dequantize": true,
        });
        let open = self.text[..self.text.len() - 1].trim_end();
        let comma = if self.members.is_empty() { "" } else { "," };
        let description = format!("{description:#}").replace('\n', "\n  ");
        format!("{open}{comma}\n  \"{KEY}\": {description}\n}}\n")
    }
}
