//! Models through the public interface.

mod files;
mod fused;
mod limits;
mod operators;
mod quantized;
mod random;
mod run;
mod sessions;
