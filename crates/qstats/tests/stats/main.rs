//! The statistics against plain references, on every back end.

mod comparison;
mod data;
mod divergence;
mod errors;
mod known_faults;
mod quantile;
mod summary;
#[cfg(feature = "rayon")]
mod threads;
