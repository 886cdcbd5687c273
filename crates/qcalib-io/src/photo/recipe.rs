//! Resizing, cropping and normalising, to the last pixel as Pillow and transformers place them.

use std::path::Path;

use image::RgbImage;
use image::imageops::{self, FilterType};

use super::decode::decode;
use crate::error::{Context, Result, ensure};
use crate::limits::Limit;

/// Height, then width.
pub(super) type Size = [u32; 2];

/// How a photo becomes numbers. The default changes nothing: RGB, from 0 to 255.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub(super) resize: Option<Resize>,
    pub(super) filter: FilterType,
    pub(super) crop: Option<Size>,
    pub(super) is_bgr: bool,
    /// A level p becomes (p × `factor` − `mean`) / `deviation`.
    pub(super) factor: f64,
    pub(super) mean: [f64; 3],
    pub(super) deviation: [f64; 3],
    pub(super) is_grey: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Resize {
    Exact(Size),
    /// The shorter side to `to`, unless the longer would then pass `longest`.
    Shorter {
        to: u32,
        longest: Option<u32>,
    },
    /// The least size of the same shape that covers this one.
    Cover(Size),
}

/// A photo as numbers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pixels {
    /// Height, width and channels.
    pub shape: [usize; 3],
    /// The channel runs fastest.
    pub values: Vec<f32>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            resize: None,
            filter: FilterType::Triangle,
            crop: None,
            is_bgr: false,
            factor: 1.0,
            mean: [0.0; 3],
            deviation: [1.0; 3],
            is_grey: false,
        }
    }
}

impl Recipe {
    /// The shorter side to 256, the centre 224 × 224, and ImageNet's mean and deviation.
    pub fn imagenet() -> Self {
        Self {
            resize: Some(Resize::Shorter { to: 256, longest: None }),
            crop: Some([224; 2]),
            factor: 1.0 / 255.0,
            mean: [0.485, 0.456, 0.406],
            deviation: [0.229, 0.224, 0.225],
            ..Self::default()
        }
    }

    /// Ends at this height and width, and keeps the share of the photo that is cropped away.
    #[must_use]
    pub fn with_size(self, height: usize, width: usize) -> Self {
        let size = [height, width].map(|side| side.try_into().unwrap_or(u32::MAX));
        let scaled = |side: u32, crop: Size| {
            [0, 1].map(|i| (f64::from(side) * f64::from(size[i]) / f64::from(crop[i])) as u32)
        };
        let resize = match (self.resize, self.crop) {
            (_, Some(crop)) if crop == size => return self,
            (Some(Resize::Shorter { to, .. }), Some(crop)) => Resize::Cover(scaled(to, crop)),
            (Some(Resize::Exact([h, w])), Some(crop)) => {
                Resize::Exact([scaled(h, crop)[0], scaled(w, crop)[1]])
            }
            (Some(Resize::Exact(_)), None) => Resize::Exact(size),
            _ => Resize::Cover(size),
        };
        Self { resize: Some(resize), crop: Some(size), ..self }
    }

    /// Leaves the levels as they are, from 0 to 255.
    #[must_use]
    pub fn without_normalising(self) -> Self {
        let Self { factor, mean, deviation, .. } = Self::default();
        Self { factor, mean, deviation, ..self }
    }

    /// Makes one channel of the three. Fails if they have means or deviations of their own.
    pub fn in_grey(self) -> Result<Self> {
        let is_uniform = |[r, g, b]: [f64; 3]| r == g && g == b;
        ensure!(
            is_uniform(self.mean) && is_uniform(self.deviation),
            "it takes one channel, but the normalisation has a mean and a deviation for each of three"
        );
        Ok(Self { is_grey: true, ..self })
    }

    /// Reads a JPEG, PNG or WebP file, turns it upright as its EXIF data says, and converts it.
    pub fn apply(&self, path: &Path) -> Result<Pixels> {
        let photo = decode(path).and_then(|photo| self.frame(photo)).at(|| path.display())?;
        let channels = if self.is_grey { 1 } else { 3 };
        let mut values = Vec::with_capacity(photo.len() / 3 * channels);
        for &image::Rgb([r, g, b]) in photo.pixels() {
            let levels = match [r, g, b].map(f64::from) {
                [r, g, b] if self.is_grey => [(0.299 * r + 0.587 * g + 0.114 * b).round(); 3],
                [r, g, b] if self.is_bgr => [b, g, r],
                rgb => rgb,
            };
            let value = |c: usize| (levels[c] * self.factor - self.mean[c]) / self.deviation[c];
            values.extend((0..channels).map(|channel| value(channel) as f32));
        }
        Ok(Pixels { shape: [photo.height() as usize, photo.width() as usize, channels], values })
    }

    fn frame(&self, mut photo: RgbImage) -> Result<RgbImage> {
        let check = |[height, width]: Size| {
            let pixels = u64::from(height) * u64::from(width);
            Limit::PIXELS.check(pixels).at(|| format!("resized to {width} × {height}"))
        };
        if let Some(resize) = self.resize {
            let [height, width] = resize.size([photo.height(), photo.width()]);
            check([height.max(photo.height()), width])?;
            // Pillow rounds and clamps between the two directions, which shows at sharp edges.
            photo = imageops::resize(&photo, width, photo.height(), self.filter);
            photo = imageops::resize(&photo, width, height, self.filter);
        }
        let Some([height, width]) = self.crop else { return Ok(photo) };
        check([height, width])?;
        // A photo that is smaller than the crop gets a black border.
        let mut cropped = RgbImage::new(width, height);
        let offset = |crop: u32, side: u32| -(i64::from(side) - i64::from(crop)).div_euclid(2);
        let (x, y) = (offset(width, photo.width()), offset(height, photo.height()));
        imageops::replace(&mut cropped, &photo, x, y);
        Ok(cropped)
    }
}

impl Resize {
    fn size(self, photo: Size) -> Size {
        let sides = photo.map(f64::from);
        let scaled = |to: u32, from: f64| sides.map(|side| f64::from(to) * side / from);
        let [height, width] = sides;
        let size = match self {
            Self::Exact(size) => size.map(f64::from),
            Self::Shorter { to, longest } => match (scaled(to, height.min(width)), longest) {
                ([h, w], Some(longest)) if h.max(w) > f64::from(longest) => {
                    scaled(longest, height.max(width)).map(f64::round)
                }
                (size, _) => size,
            },
            Self::Cover([h, w]) if f64::from(h) * width > f64::from(w) * height => {
                scaled(h, height)
            }
            Self::Cover([_, w]) => scaled(w, width),
        };
        size.map(|side| (side as u32).max(1))
    }
}
