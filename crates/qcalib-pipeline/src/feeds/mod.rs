//! Feeds: arrays, photos, sound and text, as the inputs of one run of a model after another.

mod arrays;
#[cfg(any(feature = "photos", feature = "sound", feature = "text"))]
mod beside;
mod fit;
mod implied;
mod kinds;
mod locate;
mod made_up;
mod matching;
mod options;
#[cfg(feature = "photos")]
mod photos;
mod planner;
mod runs;
mod set;
#[cfg(feature = "sound")]
mod sound;
mod spool;
#[cfg(feature = "text")]
mod text;
mod trial;

pub(crate) use implied::{complete, is_cache, is_from_encoder};
pub(crate) use made_up::MadeUp;
pub use options::{FeedOptions, Preprocess};
pub(crate) use runs::{Inputs, fixed};
pub(crate) use set::Feeds;
pub use spool::Spool;
#[cfg(feature = "text")]
pub(crate) use {beside::file_or_folder, locate::text_files};
