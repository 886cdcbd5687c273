//! Prepares a sound file as a `preprocessor_config.json` says: `features CONFIG SOUND`.
//!
//! It prints the values as raw `f32`.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use qcalib_io::Extractor;

fn main() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(env::args_os().skip(1).map(PathBuf::from));
    let [config, sound] = &paths[..] else { return Err("usage: features CONFIG SOUND".into()) };
    let features = Extractor::read(config)?.apply(sound)?;
    Ok(io::stdout().write_all(bytemuck::cast_slice(&features.values))?)
}
