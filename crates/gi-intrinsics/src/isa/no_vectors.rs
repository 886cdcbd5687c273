//! Dispatch on targets that have only the scalar back end.

use crate::{Backend, Kernel};

#[inline]
pub(crate) fn best() -> Backend {
    Backend::Scalar
}

/// # Safety
/// None is needed here; the signature is that of the other targets.
#[inline]
pub(crate) unsafe fn run<K: Kernel>(_: Backend, kernel: K) -> K::Output {
    super::scalar::run(kernel)
}
