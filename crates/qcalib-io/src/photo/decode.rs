//! JPEG, PNG, WebP, BMP and TIFF files, as upright 8-bit RGB.

use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageReader, Rgb, RgbImage, RgbaImage};

use crate::error::{Context, Error, Result, ensure};
use crate::limits::Limit;
use crate::open::{open, read_whole};

/// Checks a photo's header: that it is of a known format, and not past the limit on pixels.
pub fn check_photo(path: &Path) -> Result<()> {
    let check = || decoder(BufReader::new(open(path)?.0)).map(drop);
    check().at(|| path.display())
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Transparency {
    /// As Pillow converts a photo to RGB.
    #[default]
    Dropped,
    /// As transformers does.
    OverWhite,
}

pub(super) fn decode(path: &Path, transparency: Transparency) -> Result<RgbImage> {
    let bytes = read_whole(path, Limit::PHOTO)?;
    let mut decoder = decoder(Cursor::new(&bytes))?;
    // The decoder would fill in what is missing with grey.
    ensure!(!is_cut_jpeg(&bytes), "damaged photo: it is truncated");
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let is_float = matches!(decoder.color_type(), ColorType::Rgb32F | ColorType::Rgba32F);
    ensure!(!is_float, "its levels are floats, whose range is not known: save it as a .npy file");
    let mut photo = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    photo.apply_orientation(orientation);
    if transparency == Transparency::OverWhite && photo.color().has_alpha() {
        return Ok(over_white(&photo.into_rgba8()));
    }
    Ok(photo.into_rgb8())
}

fn over_white(photo: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(photo.width(), photo.height(), |x, y| {
        let [r, g, b, alpha] = photo.get_pixel(x, y).0.map(u32::from);
        Rgb([r, g, b].map(|level| ((level * alpha + 255 * (255 - alpha) + 127) / 255) as u8))
    })
}

fn decoder<'a>(stream: impl BufRead + Seek + 'a) -> Result<impl ImageDecoder + 'a> {
    let reader = ImageReader::new(stream).with_guessed_format()?;
    let is_known = reader.format().is_some_and(|format| format.reading_enabled());
    ensure!(is_known, "damaged photo, or not a JPEG, PNG, WebP, BMP or TIFF file");
    let decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    ensure!(width > 0 && height > 0, "damaged photo: it has no pixels");
    (Limit::PIXELS.check(u64::from(width) * u64::from(height)))
        .at(|| format!("{width} × {height}"))?;
    Ok(decoder)
}

fn damaged(error: image::ImageError) -> Error {
    let cause = match error {
        image::ImageError::Unsupported(_) => "a kind of photo that is not read, so save it as PNG",
        _ => "damaged photo",
    };
    Error::invalid(format!("{cause}: {}", error.to_string().trim_end()))
}

/// Whether a JPEG lacks the marker that ends it. That of a thumbnail, in a header, does not count.
fn is_cut_jpeg(file: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut rest) = file.strip_prefix(&[0xff, 0xd8]) else { return false };
    while let [0xff, marker @ ..=0xfe, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}
