//! The watchers: what the steps learn of a tensor, run by run, in bounded memory.

mod channels;
mod hessians;
mod patches;
mod row_steps;
mod rows;
mod spread;

pub(crate) use channels::{Channels, Rounding};
pub(crate) use hessians::Hessians;
pub(crate) use row_steps::RowSteps;
pub(crate) use rows::{median, squares};
pub(crate) use spread::{Ranges, Spread};
