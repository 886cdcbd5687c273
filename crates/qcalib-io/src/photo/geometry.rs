//! Cropping, resizing and padding, to the last pixel as transformers places them.

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};

use super::sizing::{Resize, Rule, Size, thumbnail};
use crate::error::{Context, Result, ensure};
use crate::limits::Limit;

/// The steps, in their order.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub(super) frame: Option<Frame>,
    pub(super) resize: Option<Resize>,
    pub(super) thumbnail: Option<Size>,
    /// About the centre. A photo that is smaller gets a black border.
    pub(super) crop: Option<Size>,
    pub(super) pad: Option<Pad>,
    pub(super) filter: FilterType,
}

/// What is done before resizing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Frame {
    /// Crops to these shares of the shorter side.
    Centre([f64; 2]),
    /// Makes it square with a border of this colour.
    Square([u8; 3]),
}

/// Zeros that are added after normalising.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pad {
    /// Below and to the right, up to this size.
    To(Size),
    /// The same, but only for a photo that is narrower.
    IfNarrower(Size),
    /// On all sides, up to multiples of this.
    Around(u32),
}

/// Where a photo lies among the zeros.
pub(super) struct Canvas {
    pub(super) size: Size,
    pub(super) top: u32,
    pub(super) left: u32,
}

impl Default for Geometry {
    fn default() -> Self {
        let filter = FilterType::Triangle;
        Self { frame: None, resize: None, thumbnail: None, crop: None, pad: None, filter }
    }
}

impl Geometry {
    /// Ends at this size, and keeps the share of the photo that is cropped away.
    pub(super) fn ending_at(self, size: Size) -> Self {
        let scaled = |side: u32, crop: Size| {
            [0, 1].map(|i| (f64::from(side) * f64::from(size[i]) / f64::from(crop[i])) as u32)
        };
        let rule = match (self.resize.map(|resize| resize.rule), self.crop, self.pad) {
            (_, _, Some(Pad::To(padded))) if padded == size => return self,
            (_, Some(crop), None) if crop == size => return self,
            (Some(Rule::Line { .. }), None, Some(_)) => {
                let resize = Some(Rule::Line { usual: size, widest: size[1] }.into());
                return Self { resize, pad: Some(Pad::To(size)), ..self };
            }
            _ if self.thumbnail.is_some() => Rule::Within(size),
            (Some(Rule::Shorter { to, .. } | Rule::ShorterRounded { to, .. }), Some(crop), _) => {
                Rule::Cover(scaled(to, crop))
            }
            (Some(Rule::Exact([h, w])), Some(crop), _) => {
                Rule::Exact([scaled(h, crop)[0], scaled(w, crop)[1]])
            }
            (Some(Rule::Exact(_)), None, _) => Rule::Exact(size),
            (_, None, Some(Pad::To(_))) => {
                let resize = Some(Rule::Within(size).into());
                return Self { resize, pad: Some(Pad::To(size)), ..self };
            }
            _ => Rule::Cover(size),
        };
        Self { resize: Some(rule.into()), thumbnail: None, crop: Some(size), pad: None, ..self }
    }

    /// All steps but the padding.
    pub(super) fn apply(&self, mut photo: RgbImage) -> Result<RgbImage> {
        let [height, width] = extents(&photo);
        match self.frame {
            Some(Frame::Centre(shares)) => {
                let size =
                    shares.map(|share| ((share * f64::from(height.min(width))) as u32).max(1));
                photo = centred(&photo, size, [0; 3])?;
            }
            Some(Frame::Square(colour)) => photo = centred(&photo, [height.max(width); 2], colour)?,
            None => {}
        }
        if let Some(resize) = self.resize {
            photo = self.resized(&photo, resize.size(extents(&photo)))?;
        }
        if let Some(frame) = self.thumbnail {
            photo = self.resized(&photo, thumbnail(extents(&photo), frame))?;
        }
        match self.crop {
            Some(size) => centred(&photo, size, [0; 3]),
            None => Ok(photo),
        }
    }

    pub(super) fn canvas(&self, photo: &RgbImage) -> Result<Canvas> {
        let own @ [height, width] = extents(photo);
        let in_corner = |size| Canvas { size, top: 0, left: 0 };
        let canvas = match self.pad {
            None => in_corner(own),
            Some(Pad::IfNarrower([_, least])) if width >= least => in_corner(own),
            Some(Pad::To(size) | Pad::IfNarrower(size)) => {
                let fits = height <= size[0] && width <= size[1];
                ensure!(fits, "at {width} × {height}, it is larger than the pad_size");
                in_corner(size)
            }
            Some(Pad::Around(step)) => {
                let size = own.map(|side| side.checked_next_multiple_of(step).unwrap_or(u32::MAX));
                Canvas { size, top: (size[0] - height) / 2, left: (size[1] - width) / 2 }
            }
        };
        check(canvas.size)?;
        Ok(canvas)
    }

    fn resized(&self, photo: &RgbImage, [height, width]: Size) -> Result<RgbImage> {
        check([height.max(photo.height()), width])?;
        // Pillow rounds and clamps between the two directions, which shows at sharp edges.
        let widened = imageops::resize(photo, width, photo.height(), self.filter);
        Ok(imageops::resize(&widened, width, height, self.filter))
    }
}

fn extents(photo: &RgbImage) -> Size {
    [photo.height(), photo.width()]
}

fn check([height, width]: Size) -> Result<()> {
    let pixels = u64::from(height) * u64::from(width);
    Limit::PIXELS.check(pixels).at(|| format!("resized to {width} × {height}"))
}

fn centred(photo: &RgbImage, size @ [height, width]: Size, border: [u8; 3]) -> Result<RgbImage> {
    check(size)?;
    let mut framed = RgbImage::from_pixel(width, height, Rgb(border));
    let offset = |frame: u32, side: u32| (i64::from(frame) - i64::from(side)) / 2;
    let (x, y) = (offset(width, photo.width()), offset(height, photo.height()));
    imageops::replace(&mut framed, photo, x, y);
    Ok(framed)
}
