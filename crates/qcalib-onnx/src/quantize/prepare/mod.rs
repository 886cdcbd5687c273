//! The passes that bring a float model into the form that the rest expects.

mod fold_affine;
mod loop_weights;
mod spatial_means;
mod steps;
mod unique_names;

pub use steps::{node_labels, prepare};
