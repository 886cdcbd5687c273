//! The `.qcal` byte form of named collectors, for collecting in shards and merging later.
//!
//! It is exact, and canonical: equal collectors give equal bytes. A tensor takes a few KiB. Every
//! later release will read what this one writes.
//!
//! ```
//! use qcalib::{Collector, Cpu, qcal};
//!
//! let mut seen = Collector::new();
//! seen.observe(Cpu::detect(), &[0.25_f32, -3.0, 0.0])?;
//!
//! let bytes = qcal::encode([("conv1", &seen)])?;
//! assert_eq!(qcal::decode(&bytes)?, [("conv1".to_owned(), seen)]);
//! # Ok::<(), qcalib::Error>(())
//! ```

mod read;
mod write;

pub use self::{read::decode, write::encode};

/// The bytes that every `.qcal` file starts with.
pub const MAGIC: [u8; 4] = *b"QCAL";

/// The most tensors in one file.
pub const MAX_TENSORS: usize = 1 << 20;

/// The longest name of a tensor, in bytes.
pub const MAX_NAME_BYTES: usize = 65535;

const VERSION: u32 = 1;

fn check_tensors(count: u64) -> Result<(), crate::Error> {
    crate::Error::check_limit("tensors", count, MAX_TENSORS)
}

fn check_name(bytes: u64) -> Result<(), crate::Error> {
    crate::Error::check_limit("bytes in a tensor's name", bytes, MAX_NAME_BYTES)
}
