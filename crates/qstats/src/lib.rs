//! Tensor statistics.
