//! Prepares a photo as a `preprocessor_config.json` says: `pixels CONFIG PHOTO`.
//!
//! It prints a line with the height, the width and the channels, and then the values as raw `f32`.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use qcalib_io::Recipe;

fn main() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(env::args_os().skip(1).map(PathBuf::from));
    let [config, photo] = &paths[..] else { return Err("usage: pixels CONFIG PHOTO".into()) };
    let pixels = Recipe::read(config)?.apply(photo)?;
    let [height, width, channels] = pixels.shape;
    let mut out = io::stdout().lock();
    writeln!(out, "{height} {width} {channels}")?;
    Ok(out.write_all(bytemuck::cast_slice(&pixels.values))?)
}
