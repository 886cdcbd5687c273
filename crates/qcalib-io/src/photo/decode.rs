//! JPEG, PNG and WebP files, as upright 8-bit RGB.

use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};

use crate::error::{Context, Error, Result, bail, ensure};
use crate::limits::Limit;
use crate::open::{open, read_whole};

/// Checks a photo's header: that it is of a known format, and not past the limit on pixels.
pub fn check_photo(path: &Path) -> Result<()> {
    let check = || decoder(BufReader::new(open(path)?.0)).map(drop);
    check().at(|| path.display())
}

/// Alpha is dropped, as Pillow drops it.
pub(super) fn decode(path: &Path) -> Result<RgbImage> {
    let bytes = read_whole(path, Limit::PHOTO)?;
    let mut decoder = decoder(Cursor::new(&bytes))?;
    // The decoder would fill in what is missing with grey.
    ensure!(!is_cut_jpeg(&bytes), "damaged photo: it is truncated");
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut photo = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    photo.apply_orientation(orientation);
    Ok(photo.into_rgb8())
}

fn decoder<'a>(stream: impl BufRead + Seek + 'a) -> Result<impl ImageDecoder + 'a> {
    let reader = ImageReader::new(stream).with_guessed_format()?;
    let Some(ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP) = reader.format() else {
        bail!("damaged photo, or not a JPEG, PNG or WebP file")
    };
    let decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    ensure!(width > 0 && height > 0, "damaged photo: it has no pixels");
    (Limit::PIXELS.check(u64::from(width) * u64::from(height)))
        .at(|| format!("{width} × {height}"))?;
    Ok(decoder)
}

fn damaged(error: image::ImageError) -> Error {
    Error::invalid(format!("damaged photo: {}", error.to_string().trim_end()))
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
