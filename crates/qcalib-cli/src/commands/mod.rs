//! One module for each subcommand.

pub(crate) mod calibrate;
pub(crate) mod collect;
pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod quantize;
