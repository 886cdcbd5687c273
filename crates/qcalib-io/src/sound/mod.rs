//! Sound, as the numbers that a model takes.

mod decode;
mod extractor;
mod mel;

pub use decode::sound_seconds;
pub use extractor::{Extractor, Features};
