//! Portable SIMD.
