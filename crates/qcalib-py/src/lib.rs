//! `qcalib._native`. The Python files beside it turn what callers pass into what it takes.

#![cfg(feature = "module")]

mod arrays;
mod collector;
mod error;
mod jobs;
mod kernels;
mod keywords;
mod options;
mod spool;
mod statistics;
mod watch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        collector::Collector,
        jobs::{calibrate, collect, command, compare_files, quantize_file},
        kernels::{choose_params, dequantize, quantize},
        spool::Spool,
        statistics::{compare, kld, quantiles, summary},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
