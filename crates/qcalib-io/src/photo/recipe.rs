//! All the steps that turn a photo into numbers.

use std::path::Path;

use image::Rgb;

use super::decode::{Transparency, decode};
use super::geometry::{Canvas, Geometry};
use super::sizing::Rule;
use crate::error::{Context, Result, ensure};

/// How a photo becomes numbers. The default changes nothing: RGB, from 0 to 255.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub(super) transparency: Transparency,
    pub(super) geometry: Geometry,
    pub(super) levels: Levels,
    /// The channels are reversed after they are normalised.
    pub(super) is_bgr: bool,
    pub(super) is_grey: bool,
}

/// A level p becomes (p × `factor` − `mean`) / `deviation`.
#[derive(Clone, Debug)]
pub(super) struct Levels {
    pub(super) factor: f64,
    pub(super) mean: [f64; 3],
    pub(super) deviation: [f64; 3],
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

impl Default for Levels {
    fn default() -> Self {
        Self { factor: 1.0, mean: [0.0; 3], deviation: [1.0; 3] }
    }
}

impl Recipe {
    /// The shorter side to 256, the centre 224 × 224, and ImageNet's mean and deviation.
    pub fn imagenet() -> Self {
        let resize = Some(Rule::Shorter { to: 256, longest: None }.into());
        let geometry = Geometry { resize, crop: Some([224; 2]), ..Geometry::default() };
        let (mean, deviation) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
        Self {
            geometry,
            levels: Levels { factor: 1.0 / 255.0, mean, deviation },
            ..Self::default()
        }
    }

    /// Ends at this height and width, and keeps the share of the photo that is cropped away.
    #[must_use]
    pub fn with_size(self, height: usize, width: usize) -> Self {
        let size = [height, width].map(|side| side.try_into().unwrap_or(u32::MAX));
        Self { geometry: self.geometry.ending_at(size), ..self }
    }

    /// Leaves the levels as they are, from 0 to 255.
    #[must_use]
    pub fn without_normalising(self) -> Self {
        Self { levels: Levels::default(), ..self }
    }

    /// Makes one channel of the three. Fails if they have means or deviations of their own.
    pub fn in_grey(self) -> Result<Self> {
        let is_uniform = |[r, g, b]: [f64; 3]| r == g && g == b;
        ensure!(
            is_uniform(self.levels.mean) && is_uniform(self.levels.deviation),
            "it takes one channel, but the normalisation has a mean and a deviation for each of three"
        );
        Ok(Self { is_grey: true, ..self })
    }

    /// Reads a JPEG, PNG, WebP, BMP or TIFF file, turns it upright as its EXIF data says, and
    /// converts it.
    pub fn apply(&self, path: &Path) -> Result<Pixels> {
        self.convert(path).at(|| path.display())
    }

    fn convert(&self, path: &Path) -> Result<Pixels> {
        let photo = self.geometry.apply(decode(path, self.transparency)?)?;
        let Canvas { size, top, left } = self.geometry.canvas(&photo)?;
        let [height, width] = size.map(|side| side as usize);
        let channels = if self.is_grey { 1 } else { 3 };
        let mut values = vec![0.0; height * width * channels];
        for (row, pixels) in
            values.chunks_mut(width * channels).skip(top as usize).zip(photo.rows())
        {
            for (place, &pixel) in row.chunks_mut(channels).skip(left as usize).zip(pixels) {
                place.copy_from_slice(&self.numbers(pixel)[..channels]);
            }
        }
        Ok(Pixels { shape: [height, width, channels], values })
    }

    fn numbers(&self, Rgb(pixel): Rgb<u8>) -> [f32; 3] {
        let Levels { factor, mean, deviation } = &self.levels;
        let levels = match pixel.map(f64::from) {
            [r, g, b] if self.is_grey => [(0.299 * r + 0.587 * g + 0.114 * b).round(); 3],
            rgb => rgb,
        };
        let order = if self.is_bgr { [2, 1, 0] } else { [0, 1, 2] };
        order.map(|c| ((levels[c] * factor - mean[c]) / deviation[c]) as f32)
    }
}
