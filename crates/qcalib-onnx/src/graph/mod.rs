//! What passes over a graph share: who makes and reads a tensor, its type, new names, pruning.

mod constants;
mod edit;
mod elements;
mod flow;
mod index;
mod names;
mod prune;
mod ranks;
mod walk;

pub(crate) use constants::constant_value;
pub(crate) use edit::{Editor, rename, rename_in, rewrite};
pub(crate) use elements::{Elements, output_element};
pub(crate) use index::{Index, Kept, per_channel};
pub(crate) use names::Names;
pub(crate) use ranks::Ranks;
