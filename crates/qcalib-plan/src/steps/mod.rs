//! The steps from a float model to a plan. Each has a file, and `order` lists them.

mod assign;
mod balance;
mod bias;
mod curve;
mod draft;
mod fold_transforms;
mod ladder;
mod order;
mod predict;
mod range;
mod rotate;
mod round;
mod sample;
mod search;
mod smooth;
mod weigh;

pub use order::plan;
