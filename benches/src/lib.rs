//! Benchmarks of the qcalib crates and their peers.
//!
//! The `jobs` module defines each job once, for the criterion benchmarks and for the `compare`
//! program behind `cargo xtask bench`. Peers run in [`worker`] processes, so that each has its best
//! build while ours has a plain release build.

pub mod call;
pub mod case;
pub mod results;
mod vector_code;
pub mod worker;

#[cfg(feature = "ours")]
pub mod data;
#[cfg(feature = "ours")]
pub mod jobs;
#[cfg(feature = "ours")]
pub mod limit;
