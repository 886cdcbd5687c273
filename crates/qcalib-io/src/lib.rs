#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![deny(unsafe_code)]

mod array;
mod contents;
mod element;
mod error;
mod files;
mod format;
mod index;
mod json;
mod limits;
mod literal;
mod member;
mod names;
mod npy;
mod npz;
mod open;
#[cfg(feature = "onnx")]
mod pb;
#[cfg(feature = "photos")]
mod photo;
mod reader;
mod safetensors;
mod scratch;
mod settings;
mod sink;
#[cfg(feature = "sound")]
mod sound;
#[cfg(feature = "text")]
mod text;
mod window;

#[doc(hidden)]
pub use self::safetensors::safetensors_header;
pub use array::Array;
pub use contents::Contents;
pub use element::{Element, Kind};
pub use error::Error;
pub use files::Files;
pub use format::{is_of_unknown_format, read_histograms};
#[doc(hidden)]
pub use limits::Limit;
#[doc(hidden)]
pub use names::{listed, natural_key};
#[doc(hidden)]
pub use open::open;
#[cfg(feature = "photos")]
pub use photo::{Pixels, Recipe, check_photo};
pub use reader::Reader;
pub use scratch::Scratch;
pub use settings::read_settings;
pub use sink::Sink;
#[cfg(feature = "sound")]
pub use sound::{Extractor, Features, sound_seconds};
#[cfg(feature = "text")]
pub use text::{Tokenizer, Tokens};
pub use window::Window;
