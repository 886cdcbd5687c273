//! Runs the built command as a user would, on files that the tests make.

mod calibrate;
mod compare;
mod faults;
mod files;
mod formats;
mod limits;
#[cfg(feature = "model")]
mod model;
mod outputs;
mod quantize;
mod workspace;
