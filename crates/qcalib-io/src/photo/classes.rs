//! The image processors of transformers whose steps are known.
//!
//! `classes.json` has each one's defaults, its kind of `steps`, and the settings that it `ignores`.
//! `cargo xtask huggingface photos` compares them all with transformers.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result, bail};

const TABLE: &str = include_str!("classes.json");
/// The keys that name a class, the newer first.
const NAMES: [&str; 2] = ["image_processor_type", "feature_extractor_type"];
const ENDINGS: [&str; 4] =
    ["ImageProcessor", "ImageProcessorFast", "ImageProcessorPil", "FeatureExtractor"];

/// How a class reads its settings. Each is named for the best known class that has it.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum Steps {
    /// A file that names no class.
    #[default]
    Unnamed,
    Plain,
    ConvNext,
    Detr,
    Donut,
    Dpt,
    EfficientNet,
    Glpn,
    Levit,
    Llava,
    MaskFormer,
    Perceiver,
    PoolFormer,
    PpLcNet,
    PpOcrDet,
    PpOcrRec,
    Sam,
    TextNet,
    Vilt,
    Yolos,
}

#[derive(Deserialize)]
struct Class {
    #[serde(default)]
    ignores: Vec<String>,
    #[serde(flatten)]
    defaults: Map<String, Value>,
}

/// The settings of a file, and for those that it leaves out the defaults of its class.
pub(super) fn with_defaults(mut settings: Map<String, Value>) -> Result<Map<String, Value>> {
    settings.retain(|key, value| !value.is_null() && key != "steps");
    let Some(name) = NAMES.iter().find_map(|&key| settings.get(key)) else { return Ok(settings) };
    let name = name.as_str().map_or_else(|| name.to_string(), Into::into);
    let mut table: Map<String, Value> = serde_json::from_str(TABLE).map_err(Error::invalid)?;
    let stem = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    let Some(class) = stem.and_then(|stem| table.remove(stem)) else {
        bail!(
            "the steps of {name} are not known: save the processor's output as .npy files instead"
        )
    };
    let Class { ignores, mut defaults } = serde_json::from_value(class).map_err(Error::invalid)?;
    settings.retain(|key, _| !ignores.contains(key));
    defaults.extend(settings);
    Ok(defaults)
}
