//! A checkpoint's `config.json`.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use qcalib_io::read_settings;
use serde_json::{Map, Value, json};

use super::weights::Format;
use crate::error::{Context, Result, ensure};

const KEY: &str = "quantization_config";
const FAMILY: &str = "model_type";

/// A checkpoint's `config.json`. It displays as its path.
#[derive(Debug)]
pub struct Config {
    path: PathBuf,
    /// Kept as it is, since Python writes `Infinity` and `NaN`, which JSON lacks.
    text: String,
    /// An object.
    members: Value,
}

/// The modules that are quantized, as compressed-tensors matches them.
pub(super) struct Modules {
    pub(super) targets: Vec<String>,
    pub(super) ignore: Vec<String>,
}

impl Config {
    /// Its name in a checkpoint's folder.
    pub const FILE: &str = "config.json";

    /// # Errors
    /// If the folder has none, or it is no JSON object.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        let place = path.display();
        ensure!(path.is_file(), "{place} is missing, and no loader can do without it");
        let members = read_settings(&path)?.into();
        let text = fs::read_to_string(&path).at(|| &place)?;
        Ok(Self { text: text.trim_start_matches('\u{feff}').trim().to_owned(), members, path })
    }

    /// Its `model_type`.
    pub fn family(&self) -> Option<&str> {
        self.members[FAMILY].as_str()
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(super) fn settings(&self) -> &Value {
        &self.members
    }

    pub(super) fn ensure_float(&self) -> Result<()> {
        let is_float = self.members[KEY].is_null();
        ensure!(is_float, "{self} has a {KEY}: the checkpoint is already quantized");
        Ok(())
    }

    /// Fails unless the weights alone say what the model computes.
    pub(super) fn ensure_weights_only(&self) -> Result<()> {
        let description = &self.members[KEY];
        let is_unset = |value: &Value| value.as_object().is_none_or(Map::is_empty);
        let is_plain = |group: &Value| {
            ["input_activations", "output_activations"].iter().all(|key| is_unset(&group[key]))
        };
        let is_known = description["quant_method"] == "compressed-tensors"
            && values(&description["config_groups"]).all(is_plain)
            && ["kv_cache_scheme", "transform_config"]
                .iter()
                .all(|key| is_unset(&description[key]));
        ensure!(
            description.is_null() || is_known,
            "{self}: of quantized checkpoints, only compressed-tensors with weights alone can be run"
        );
        Ok(())
    }

    /// The families of the model's parts, such as its language model, however deep they lie.
    pub(super) fn parts(&self) -> Vec<&str> {
        let (mut families, mut pending) = (Vec::new(), Vec::from_iter(values(&self.members)));
        while let Some(value) = pending.pop() {
            families.extend(value[FAMILY].as_str());
            pending.extend(values(value));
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
        let comma = if values(&self.members).next().is_none() { "" } else { "," };
        let description = format!("{description:#}").replace('\n', "\n  ");
        format!("{open}{comma}\n  \"{KEY}\": {description}\n}}\n")
    }
}

/// Those of an object's members.
fn values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(Map::values)
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
