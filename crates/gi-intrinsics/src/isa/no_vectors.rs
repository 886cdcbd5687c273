//! Dispatch on targets that have only the scalar back end.

use crate::{Backend, Kernel};

/// A back end that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Supported;

impl Supported {
    #[inline]
    pub(crate) fn best() -> Self {
        Self
    }

    pub(crate) fn new(backend: Backend) -> Option<Self> {
        (backend == Backend::Scalar).then_some(Self)
    }

    #[inline]
    pub(crate) fn name(self) -> Backend {
        Backend::Scalar
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        super::scalar::run(kernel)
    }
}
