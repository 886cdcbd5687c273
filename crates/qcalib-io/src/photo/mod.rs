//! Photos, as the numbers that a model takes.

mod config;
mod decode;
mod recipe;

pub use decode::check_photo;
pub use recipe::{Pixels, Recipe};
