//! Integer inference kernels.
