//! Hugging Face's `preprocessor_config.json`. A step that is not understood is refused.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use image::imageops::FilterType;
use serde::Deserialize;
use serde_json::Value;

use super::recipe::{Recipe, Resize, Size};
use crate::error::{Context, Result, bail, ensure};
use crate::json;
use crate::limits::Limit;
use crate::open::read_whole;

/// Steps that concern labels, or that every photo gets.
const HARMLESS: [&str; 3] = ["do_convert_rgb", "do_reduce_labels", "do_convert_annotations"];
/// Settings that change the pixels in ways of their own.
const UNSUPPORTED: [&str; 5] =
    ["keep_aspect_ratio", "size_divisor", "pad_size", "rescale_offset", "crop_mode"];
/// Processors for which a lone number is the shorter side. For the others it is both sides.
const BY_SHORTER_SIDE: [&str; 8] =
    ["bit", "clip", "convnext", "detr", "levit", "mobilenet", "mobilevit", "poolformer"];

#[derive(Deserialize)]
struct Config {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    do_resize: Option<bool>,
    size: Option<Sides>,
    max_size: Option<NonZeroU32>,
    resample: Option<u8>,
    do_center_crop: Option<bool>,
    crop_size: Option<Sides>,
    crop_pct: Option<f64>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
    include_top: Option<bool>,
    #[serde(alias = "do_flip_channels")]
    do_flip_channel_order: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(
    untagged,
    expecting = "a size is an integer, or has integers for height and width or for shortest_edge"
)]
enum Sides {
    Lone(NonZeroU32),
    Both { height: NonZeroU32, width: NonZeroU32 },
    Edges { shortest_edge: NonZeroU32, longest_edge: Option<NonZeroU32> },
    Pair([NonZeroU32; 2]),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a mean or a deviation is one number or three")]
enum PerChannel {
    Lone(f64),
    One([f64; 1]),
    Three([f64; 3]),
}

impl Recipe {
    /// Reads a `preprocessor_config.json` of Hugging Face's transformers.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let config = json::parse::<Config>(&read_whole(path, Limit::CONFIG)?);
            config.at(|| "cannot be read as a preprocessor_config.json")?.recipe()
        };
        read().at(|| path.display())
    }
}

impl Config {
    fn is_of(&self, family: &str) -> bool {
        let class = self.image_processor_type.as_ref().or(self.feature_extractor_type.as_ref());
        class.is_some_and(|class| class.to_lowercase().starts_with(family))
    }

    fn recipe(&self) -> Result<Recipe> {
        for (key, value) in &self.others {
            // DETR pads a batch to its largest photo, which leaves a lone one as it is.
            let is_harmless = HARMLESS.contains(&&**key) || key == "do_pad" && self.is_of("detr");
            let matters = key.starts_with("do_") && !is_harmless || UNSUPPORTED.contains(&&**key);
            ensure!(
                !matters || matches!(value, Value::Null | Value::Bool(false)),
                "{key} is not supported: save the processor's output as .npy files instead"
            );
        }
        let filter = match self.resample {
            Some(0) => FilterType::Nearest,
            Some(1) => FilterType::Lanczos3,
            None | Some(2) => FilterType::Triangle,
            Some(3) => FilterType::CatmullRom,
            Some(other) => bail!("resample {other} is not supported: expected 0 to 3"),
        };
        let (resize, crop) = self.geometry()?;
        let (mean, deviation) = self.normalisation()?;
        let rescales = self.do_rescale.unwrap_or(true);
        let factor = if rescales { self.rescale_factor.unwrap_or(1.0 / 255.0) } else { 1.0 };
        let is_bgr = self.do_flip_channel_order.unwrap_or(self.is_of("mobilevit"));
        Ok(Recipe { resize, filter, crop, is_bgr, factor, mean, deviation, is_grey: false })
    }

    fn geometry(&self) -> Result<(Option<Resize>, Option<Size>)> {
        let crop = match (self.do_center_crop, self.crop_size) {
            (Some(true), None) => bail!("do_center_crop is set, but there is no crop_size"),
            (Some(false), _) => None,
            (_, sides) => sides.map(Sides::both),
        };
        let (to, longest) = match self.size {
            _ if self.do_resize == Some(false) => return Ok((None, crop)),
            None if self.do_resize.is_none() => return Ok((None, crop)),
            None => bail!("do_resize is set, but there is no size"),
            Some(Sides::Edges { shortest_edge, longest_edge }) => (shortest_edge, longest_edge),
            Some(Sides::Lone(side)) if BY_SHORTER_SIDE.iter().any(|family| self.is_of(family)) => {
                (side, self.max_size)
            }
            Some(sides) => return Ok((Some(Resize::Exact(sides.both())), crop)),
        };
        let (to, longest) = (to.get(), longest.map(NonZeroU32::get));
        let has_margin = self.is_of("convnext") || self.is_of("levit");
        let Some(share) = self.crop_pct.or(has_margin.then_some(0.875)) else {
            return Ok((Some(Resize::Shorter { to, longest }), crop));
        };
        ensure!(share > 0.0 && share <= 1.0, "crop_pct must be above 0 and at most 1");
        if self.is_of("convnext") && to >= 384 {
            return Ok((Some(Resize::Exact([to; 2])), None));
        }
        let resize = Resize::Shorter { to: (f64::from(to) / share) as u32, longest };
        Ok((Some(resize), crop.or(Some([to; 2]))))
    }

    fn normalisation(&self) -> Result<([f64; 3], [f64; 3])> {
        if self.do_normalize == Some(false) || self.is_of("mobilevit") {
            return Ok(([0.0; 3], [1.0; 3]));
        }
        let (Some(mean), Some(deviation)) = (self.image_mean, self.image_std) else {
            bail!("it lacks image_mean or image_std: add them, or set do_normalize to false")
        };
        ensure!(deviation.all().iter().all(|&x| x > 0.0), "image_std must be positive");
        // EfficientNet divides by the deviation twice.
        let power = if self.include_top == Some(true) { 2 } else { 1 };
        Ok((mean.all(), deviation.all().map(|deviation| deviation.powi(power))))
    }
}

impl Sides {
    fn both(self) -> Size {
        match self {
            Self::Lone(side) | Self::Edges { shortest_edge: side, .. } => [side.get(); 2],
            Self::Both { height, width } | Self::Pair([height, width]) => {
                [height.get(), width.get()]
            }
        }
    }
}

impl PerChannel {
    fn all(self) -> [f64; 3] {
        match self {
            Self::Lone(x) | Self::One([x]) => [x; 3],
            Self::Three(values) => values,
        }
    }
}
