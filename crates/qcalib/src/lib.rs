#![doc = include_str!("../README.md")]
//!
//! # Where to look
//! | To | Use |
//! |---|---|
//! | choose one range for a tensor | [`Collector`], [`Method`] |
//! | choose one for each channel | [`ChannelCollector`] |
//! | keep attention masks, or skip NaNs | [`Filter`] |
//! | learn what a range will cost | [`Distribution::estimate`], [`Distribution::outlier`] |
//! | smooth a layer, and round its weights against its inputs | [`layer`] |
//! | measure it, on a second pass | [`Meter`] |
//! | collect on several machines | [`Collector::merge`], [`qcal`] |
//! | run the classic 2048-bin entropy calibration | [`Histogram`], [`rebin`], [`kl_search`] |
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod bins;
mod blocks;
mod bounds;
mod channels;
mod collector;
mod distribution;
mod error;
mod histogram;
pub mod layer;
mod meter;
mod method;
pub mod qcal;
mod tally;

pub use channels::{ChannelCollector, ChannelDistribution};
pub use collector::Collector;
pub use distribution::{Distribution, Estimate, Filter, Outlier, unclipped};
pub use error::Error;
pub use gi_intrinsics::{Backend, Cpu, Error as CpuError, bf16, f16};
pub use histogram::{FirstBin, Histogram, KlThreshold, kl_search, rebin};
pub use meter::{Meter, Reading};
pub use method::Method;
pub use qkernels::{Axis, Float, Grid, Levels, Range, Rounding, Step};
