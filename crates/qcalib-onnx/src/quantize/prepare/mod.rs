//! The passes that bring a float model into the form that the rest expects.

mod fold_affine;
mod plain_gemm;
mod steps;
mod widen;

pub use steps::{node_labels, prepare};
pub(super) use widen::narrow_constants;
