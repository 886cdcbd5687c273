//! Run-time dispatch.

use crate::{Backend, Error, Simd, isa::Supported};

/// A computation written once for all back ends. See the [crate docs](crate) for the rules.
pub trait Kernel {
    /// What it returns.
    type Output;

    /// Whether to compile it again for CPUs with instructions for products of bytes: x86's VNNI,
    /// and Arm's dot product and i8mm. See [`Simd::PRODUCT`]. Results do not change.
    const WANTS_DOT: bool = false;

    /// Whether to compile it again for CPUs with AVX-512 VBMI. See [`Simd::HAS_LOOKUP`]. Results do
    /// not change. Where a kernel wants both, products come first.
    const WANTS_LOOKUP: bool = false;

    /// The computation. Mark it `#[inline(always)]`.
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

/// Says which back end a call uses, and whether it may use threads.
///
/// ```
/// use gi_intrinsics::{Backend, Cpu};
///
/// let best = Cpu::detect();
/// let plain = Cpu::new(Backend::Scalar)?;
/// assert!(Cpu::available().any(|cpu| cpu == best));
/// assert_eq!(plain.backend().name(), "scalar");
/// # Ok::<(), gi_intrinsics::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    backend: Supported,
    pub(crate) parallel: bool,
}

impl Cpu {
    /// The fastest back end of this CPU, on the calling thread. Only the first call asks the CPU.
    #[inline]
    pub fn detect() -> Self {
        Self { backend: Supported::best(), parallel: false }
    }

    /// The named back end, on the calling thread.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if this CPU lacks it.
    pub fn new(backend: Backend) -> Result<Self, Error> {
        let backend = Supported::new(backend).ok_or(Error::Unsupported(backend))?;
        Ok(Self { backend, parallel: false })
    }

    /// Every back end that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Backend::ALL.iter().filter_map(|&backend| Self::new(backend).ok())
    }

    /// The same back end, with large calls split across the current rayon thread pool.
    /// Results do not change.
    #[cfg(feature = "rayon")]
    #[must_use]
    pub fn parallel(self) -> Self {
        Self { parallel: true, ..self }
    }

    /// The back end in use.
    #[inline]
    pub fn backend(self) -> Backend {
        self.backend.name()
    }

    /// Runs `kernel` on this back end, on the calling thread.
    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        self.backend.run(kernel)
    }
}

impl Default for Cpu {
    /// [`Cpu::detect`].
    fn default() -> Self {
        Self::detect()
    }
}
