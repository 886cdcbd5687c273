//! Run-time dispatch.

use crate::{Backend, Error, Simd, isa};

/// A computation written once for all back ends. See the [crate docs](crate) for the rules.
pub trait Kernel {
    /// What it returns.
    type Output;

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
    /// Always one that this CPU supports: `run` relies on it.
    backend: Backend,
    pub(crate) parallel: bool,
}

impl Cpu {
    /// The fastest back end of this CPU, on the calling thread. Only the first call asks the CPU.
    #[inline]
    pub fn detect() -> Self {
        Self { backend: isa::best(), parallel: false }
    }

    /// The named back end, on the calling thread.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if this CPU lacks it.
    pub fn new(backend: Backend) -> Result<Self, Error> {
        let supported = match isa::best() {
            Backend::Neon => matches!(backend, Backend::Scalar | Backend::Neon),
            // Each x86 tier includes those before it.
            best => backend as u8 <= best as u8,
        };
        if supported {
            Ok(Self { backend, parallel: false })
        } else {
            Err(Error::Unsupported(backend))
        }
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
        self.backend
    }

    /// Runs `kernel` on this back end, on the calling thread.
    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: both constructors check that the CPU supports `self.backend`.
        unsafe { isa::run(self.backend, kernel) }
    }
}

impl Default for Cpu {
    /// [`Cpu::detect`].
    fn default() -> Self {
        Self::detect()
    }
}
