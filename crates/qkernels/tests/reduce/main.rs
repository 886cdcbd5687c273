//! The reductions against plain references, on every back end.

mod errors;
mod extremes;
mod known_faults;
mod shapes;
mod sums;
#[cfg(feature = "rayon")]
mod threads;
