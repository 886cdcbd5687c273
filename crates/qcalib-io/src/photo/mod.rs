//! Photos, as the numbers that a model takes.

mod classes;
mod config;
mod decode;
mod geometry;
mod recipe;
mod sizing;

pub use decode::check_photo;
pub use recipe::{Pixels, Recipe};
