//! Feeds: arrays, photos, sound and text, as the inputs of one run of a model after another.

mod arrays;
#[cfg(any(feature = "photos", feature = "sound", feature = "text"))]
mod beside;
mod fit;
mod implied;
mod kinds;
mod locate;
mod matching;
mod options;
#[cfg(feature = "photos")]
mod photos;
mod runs;
mod set;
#[cfg(feature = "sound")]
mod sound;
mod spool;
#[cfg(feature = "text")]
mod text;

pub use options::{FeedOptions, Preprocess};
pub(crate) use set::Feeds;
pub use spool::Spool;
