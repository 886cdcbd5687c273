//! Runs the built command as a user would, on files that the tests make.

mod calibrate;
mod compare;
mod compressed;
mod faults;
#[cfg(feature = "model")]
mod feeds;
mod files;
mod flags;
mod folders;
mod formats;
mod gguf;
#[cfg(feature = "text")]
mod language;
mod limits;
mod manual;
#[cfg(feature = "model")]
mod model;
mod outputs;
#[cfg(feature = "photos")]
mod photos;
mod quantize;
#[cfg(feature = "model")]
mod quantized;
#[cfg(feature = "model")]
mod runner;
#[cfg(unix)]
mod signals;
#[cfg(feature = "sound")]
mod sound;
mod stored;
#[cfg(feature = "text")]
mod text;
mod workspace;
