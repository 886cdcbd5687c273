//! Models through the public interface.

mod files;
mod limits;
mod operators;
mod quantized;
mod run;
mod sessions;
