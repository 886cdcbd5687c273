//! Hugging Face's `preprocessor_config.json`. A class or a step that is not understood is refused.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use image::imageops::FilterType;
use serde::Deserialize;
use serde_json::Value;

use super::classes::{self, Steps};
use super::decode::Transparency;
use super::geometry::{Frame, Geometry, Pad};
use super::recipe::{Levels, Recipe};
use super::sizing::{Bound, Resize, Rule, Size, Snap};
use crate::error::{Context, Error, Result, bail, ensure};
use crate::settings::read_settings;

/// Steps that concern labels.
const HARMLESS: [&str; 2] = ["do_reduce_labels", "do_convert_annotations"];
/// Settings that change the pixels in ways of their own, as every other `do_…` may.
const UNSUPPORTED: [&str; 3] = ["crop_mode", "crop_to_patches", "use_square_size"];
const INSTEAD: &str = "save the processor's output as .npy files instead";

/// From this side up, ConvNeXt squeezes the whole photo instead of cropping it.
const CONVNEXT_SQUEEZES: u32 = 384;
/// ViLT limits the longer side as DETR's 800 and 1,333 do.
const VILT_ASPECT: f64 = 1333.0 / 800.0;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    steps: Steps,
    do_convert_rgb: bool,

    do_resize: Option<bool>,
    size: Option<Sides>,
    /// Whether a lone number for `size` is the shorter side, and not both.
    lone_size_is_shorter: bool,
    max_size: Option<NonZeroU32>,
    resample: Option<u8>,
    /// Whether levels are floats while they are resized, and so may overshoot 0 and 255.
    resizes_floats: bool,
    crop_pct: Option<f64>,
    size_divisor: Option<u32>,
    keep_aspect_ratio: bool,
    ensure_multiple_of: Option<NonZeroU32>,
    resize_short: Option<NonZeroU32>,
    limit_type: Option<String>,
    limit_side_len: Option<NonZeroU32>,
    max_side_limit: Option<NonZeroU32>,
    max_image_width: Option<NonZeroU32>,
    do_thumbnail: bool,

    do_center_crop: Option<bool>,
    crop_size: Option<Sides>,
    do_pad: bool,
    pad_size: Option<Sides>,

    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    rescale_offset: bool,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
    include_top: bool,
    do_flip_channel_order: bool,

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
    Pair([NonZeroU32; 2]),
    Both { height: NonZeroU32, width: NonZeroU32 },
    Edges { shortest_edge: NonZeroU32, longest_edge: Option<NonZeroU32> },
    Longest { longest_edge: NonZeroU32 },
    Most { max_height: NonZeroU32, max_width: NonZeroU32 },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a mean or a deviation is one number or three")]
enum PerChannel {
    Lone(f64),
    One([f64; 1]),
    Three([f64; 3]),
}

impl Recipe {
    /// The names of the files that [`read`](Self::read) takes, the better first.
    pub const FILES: [&str; 2] = ["preprocessor_config.json", "processor_config.json"];

    /// Reads a `preprocessor_config.json` or `processor_config.json` of Hugging Face's transformers.
    pub fn read(path: &Path) -> Result<Self> {
        let mut settings = read_settings(path)?;
        if let Some(Value::Object(part)) = settings.remove("image_processor") {
            settings = part;
        }
        // MobileViT's first files spell it so.
        if let Some(flips) = settings.remove("do_flip_channels") {
            settings.entry("do_flip_channel_order").or_insert(flips);
        }
        let read = || {
            let config = Config::deserialize(Value::Object(classes::with_defaults(settings)?));
            config
                .map_err(Error::invalid)
                .at(|| "cannot be read as a preprocessor_config.json")?
                .recipe()
        };
        read().at(|| path.display())
    }
}

impl Config {
    fn recipe(&self) -> Result<Recipe> {
        if let Some(key) = self.unsupported() {
            bail!("{key} is not supported: {INSTEAD}");
        }
        Ok(Recipe {
            transparency: if self.do_convert_rgb {
                Transparency::OverWhite
            } else {
                Transparency::Dropped
            },
            geometry: self.geometry()?,
            levels: self.levels()?,
            is_bgr: self.do_flip_channel_order,
            is_grey: false,
        })
    }

    fn unsupported(&self) -> Option<&str> {
        let changes_pixels = |key: &str| {
            key.starts_with("do_") && !HARMLESS.contains(&key) || UNSUPPORTED.contains(&key)
        };
        let others =
            self.others.iter().map(|(key, value)| (&**key, changes_pixels(key) && *value != false));
        // What these mean depends on the class.
        let is_unnamed = self.steps == Steps::Unnamed;
        let ambiguous = [
            ("do_pad", is_unnamed && self.do_pad),
            ("size_divisor", is_unnamed && self.size_divisor.is_some()),
            ("limit_side_len", is_unnamed && self.limit_side_len.is_some()),
            ("ensure_multiple_of", is_unnamed && self.ensure_multiple_of > NonZeroU32::new(1)),
            ("keep_aspect_ratio", is_unnamed && self.keep_aspect_ratio),
            ("do_thumbnail", is_unnamed && self.do_thumbnail),
            ("rescale_offset", is_unnamed && self.rescale_offset),
        ];
        others.chain(ambiguous).find_map(|(key, is_set)| is_set.then_some(key))
    }

    fn geometry(&self) -> Result<Geometry> {
        let filter = match self.resample {
            Some(sharp @ (1 | 3)) if self.resizes_floats => {
                bail!("resample {sharp} is not supported for this class: {INSTEAD}")
            }
            Some(0) => FilterType::Nearest,
            Some(1) => FilterType::Lanczos3,
            None | Some(2) => FilterType::Triangle,
            Some(3) => FilterType::CatmullRom,
            Some(other) => bail!("resample {other} is not supported: expected 0 to 3"),
        };
        let resizes = self.do_resize.unwrap_or(self.size.is_some());
        let mut geometry = Geometry { crop: self.crop()?, filter, ..Geometry::default() };
        geometry.resize = resizes.then(|| self.resize()).transpose()?;
        match self.steps {
            Steps::Unnamed | Steps::ConvNext if resizes && self.crop_pct.is_some() => {
                if let Rule::Shorter { to, .. } = self.rule()? {
                    let crop = *geometry.crop.get_or_insert([to; 2]);
                    let crops_twice = self.steps == Steps::ConvNext && crop != [to; 2];
                    ensure!(
                        !crops_twice,
                        "a crop_size other than the size is not supported: {INSTEAD}"
                    );
                }
            }
            Steps::Perceiver => {
                let (size, crop) = (self.frame()?, geometry.crop.take());
                let shares = |crop: Size| [0, 1].map(|i| f64::from(size[i]) / f64::from(crop[i]));
                geometry.frame = crop.map(|crop| Frame::Centre(shares(crop)));
            }
            Steps::Llava if self.do_pad => {
                let mean = self.image_mean.map_or([0.0; 3], PerChannel::all);
                geometry.frame = Some(Frame::Square(mean.map(|mean| (mean * 255.0) as u8)));
            }
            Steps::Donut => {
                ensure!(geometry.crop.is_none(), "do_center_crop is not supported: {INSTEAD}");
                ensure!(self.do_thumbnail || !self.do_pad, "do_pad needs do_thumbnail: {INSTEAD}");
                geometry.thumbnail = self.do_thumbnail.then_some(self.frame()?);
                geometry.crop = self.do_pad.then_some(self.frame()?);
            }
            _ => {}
        }
        // Without a size to pad to, a batch is padded to its largest photo, and a lone one not at all.
        let pad_size = self.pad_size.map(Sides::both).transpose()?;
        geometry.pad = match self.steps {
            _ if !self.do_pad => None,
            Steps::Llava | Steps::Donut | Steps::Vilt => None,
            Steps::Dpt => self.divisor().map(Pad::Around),
            Steps::PpOcrRec => pad_size.map(Pad::IfNarrower),
            _ => pad_size.map(Pad::To),
        };
        Ok(geometry)
    }

    fn crop(&self) -> Result<Option<Size>> {
        let is_implied = self.steps == Steps::Unnamed && self.crop_size.is_some();
        match (self.do_center_crop.unwrap_or(is_implied), self.crop_size) {
            (false, _) => Ok(None),
            (true, None) => bail!("do_center_crop is set, but there is no crop_size"),
            (true, Some(sides)) => sides.both().map(Some),
        }
    }

    fn resize(&self) -> Result<Resize> {
        let divisor = self.divisor().unwrap_or(1);
        let snapped = |rule, snap| Ok(Resize { rule, snap });
        let shorter = |to| Rule::Shorter { to, longest: None };
        let rule = match self.steps {
            Steps::Glpn => return snapped(Rule::Keep, Snap::Down(divisor)),
            Steps::PpOcrDet => return snapped(self.bounded()?, Snap::Nearest(32)),
            _ => self.rule()?,
        };
        Ok(Resize::from(match (self.steps, rule) {
            (Steps::ConvNext, Rule::Shorter { to: to @ CONVNEXT_SQUEEZES.., .. }) => {
                Rule::Exact([to; 2])
            }
            (Steps::Unnamed | Steps::ConvNext | Steps::PoolFormer, Rule::Shorter { to, .. })
                if self.crop_pct.is_some() =>
            {
                shorter(self.with_margin(to)?)
            }
            (Steps::PoolFormer, Rule::Exact([h, w])) if h == w => shorter(self.with_margin(h)?),
            (Steps::PoolFormer, Rule::Exact([h, w])) => {
                Rule::Exact([self.with_margin(h)?, self.with_margin(w)?])
            }
            (Steps::Levit, Rule::Shorter { to, .. }) => {
                shorter((256.0 / 224.0 * f64::from(to)) as u32)
            }
            (Steps::Donut, Rule::Exact(_)) => shorter(self.frame()?.into_iter().min().unwrap_or(1)),
            (Steps::Dpt, Rule::Exact(size)) => {
                let rule = if self.keep_aspect_ratio { Rule::NearerSide(size) } else { rule };
                return snapped(rule, Snap::Nearest(self.ensure_multiple_of.map_or(1, Into::into)));
            }
            (Steps::TextNet, Rule::Shorter { to, .. }) => {
                return snapped(shorter(to), Snap::Up(divisor));
            }
            (Steps::MaskFormer, _) => return snapped(rule, Snap::Up(divisor)),
            (Steps::Yolos, Rule::Shorter { .. }) => return snapped(rule, Snap::Down(16)),
            (Steps::Vilt, Rule::Shorter { to, .. }) => {
                let longest = Some((VILT_ASPECT * f64::from(to)) as u32);
                return snapped(Rule::ShorterRounded { to, longest }, Snap::Down(divisor));
            }
            (Steps::PpLcNet, _) if self.resize_short.is_some() => {
                let to = self.resize_short.map_or(1, Into::into);
                return snapped(Rule::ShorterRounded { to, longest: None }, Snap::Up(divisor));
            }
            (Steps::PpOcrRec, Rule::Exact(usual)) => {
                Rule::Line { usual, widest: self.max_image_width.map_or(u32::MAX, Into::into) }
            }
            (Steps::Sam, Rule::Longer(_)) => rule,
            (
                Steps::ConvNext
                | Steps::Donut
                | Steps::Dpt
                | Steps::PpOcrRec
                | Steps::Sam
                | Steps::TextNet
                | Steps::Vilt,
                _,
            )
            | (_, Rule::Longer(_)) => bail!("its size has keys that its class does not take"),
            _ => rule,
        }))
    }

    /// What `size` says on its own.
    fn rule(&self) -> Result<Rule> {
        let Some(size) = self.size else { bail!("do_resize is set, but there is no size") };
        Ok(match size {
            Sides::Lone(side) if self.lone_size_is_shorter => {
                let is_capped =
                    matches!(self.steps, Steps::Detr | Steps::Yolos | Steps::MaskFormer);
                let longest = self.max_size.filter(|_| is_capped).map(Into::into);
                Rule::Shorter { to: side.get(), longest }
            }
            Sides::Edges { shortest_edge, longest_edge } => {
                Rule::Shorter { to: shortest_edge.get(), longest: longest_edge.map(Into::into) }
            }
            Sides::Longest { longest_edge } => Rule::Longer(longest_edge.get()),
            Sides::Most { max_height, max_width } => {
                Rule::Within([max_height.get(), max_width.get()])
            }
            // Donut's lists have the width first.
            Sides::Pair([width, height]) if self.steps == Steps::Donut => {
                Rule::Exact([height.get(), width.get()])
            }
            sides => Rule::Exact(sides.both()?),
        })
    }

    /// The `size`, for a class that needs both of its sides.
    fn frame(&self) -> Result<Size> {
        let Rule::Exact(size) = self.rule()? else { bail!("its size needs a height and a width") };
        Ok(size)
    }

    fn bounded(&self) -> Result<Rule> {
        let side = self.limit_side_len.map_or(1, Into::into);
        let bound = match self.limit_type.as_deref() {
            Some("max") => Bound::LongerAtMost(side),
            Some("min") => Bound::ShorterAtLeast(side),
            Some("resize_long") => Bound::LongerExactly(side),
            _ => bail!("limit_type must be max, min or resize_long"),
        };
        Ok(Rule::Bounded { bound, longest: self.max_side_limit.map(Into::into) })
    }

    fn divisor(&self) -> Option<u32> {
        self.size_divisor.filter(|&divisor| divisor > 0)
    }

    /// The side of which `crop_pct` is `side`.
    fn with_margin(&self, side: u32) -> Result<u32> {
        let share = self.crop_pct.unwrap_or(1.0);
        ensure!(share > 0.0 && share <= 1.0, "crop_pct must be above 0 and at most 1");
        Ok((f64::from(side) / share) as u32)
    }

    fn levels(&self) -> Result<Levels> {
        let mut levels = Levels::default();
        let rescales = self.do_rescale != Some(false);
        if rescales {
            levels.factor = self.rescale_factor.unwrap_or(1.0 / 255.0);
        }
        let (mean, deviation) =
            (self.image_mean.map(PerChannel::all), self.image_std.map(PerChannel::all));
        if self.do_normalize != Some(false) {
            let (Some(mean), Some(deviation)) = (mean, deviation) else {
                bail!("it lacks image_mean or image_std: add them, or set do_normalize to false")
            };
            (levels.mean, levels.deviation) = (mean, deviation);
        }
        // EfficientNet may take 1 off after rescaling, and divide by the deviation once more.
        if matches!(self.steps, Steps::EfficientNet | Steps::Unnamed) {
            let again = deviation.filter(|_| self.include_top).unwrap_or([1.0; 3]);
            for channel in 0..3 {
                levels.mean[channel] += f64::from(u8::from(rescales && self.rescale_offset));
                levels.deviation[channel] *= again[channel];
            }
        }
        let is_positive = deviation.iter().flatten().all(|&x| x > 0.0);
        ensure!(is_positive || levels.deviation == [1.0; 3], "image_std must be positive");
        Ok(levels)
    }
}

impl Sides {
    fn both(self) -> Result<Size> {
        match self {
            Self::Lone(side) | Self::Edges { shortest_edge: side, .. } => Ok([side.get(); 2]),
            Self::Both { height, width } | Self::Pair([height, width]) => {
                Ok([height.get(), width.get()])
            }
            Self::Longest { .. } | Self::Most { .. } => {
                bail!("a crop_size or a pad_size needs a height and a width")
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
