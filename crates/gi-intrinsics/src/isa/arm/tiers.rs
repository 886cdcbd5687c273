//! The Arm tiers, and the only way into them.

use super::detect::{DOTPROD, I8MM, NEON, best_tier};
use crate::{Backend, Kernel, isa::scalar};

/// The token of a tier. Only the tier's entry point makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neon<const TIER: u8>(());

#[inline(never)]
fn enter_neon<K: Kernel>(kernel: K) -> K::Output {
    kernel.run(Neon::<NEON>(()))
}

#[target_feature(enable = "dotprod")]
fn enter_dotprod<K: Kernel>(kernel: K) -> K::Output {
    kernel.run(Neon::<DOTPROD>(()))
}

#[target_feature(enable = "dotprod,i8mm")]
fn enter_i8mm<K: Kernel>(kernel: K) -> K::Output {
    kernel.run(Neon::<I8MM>(()))
}

/// A back end that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Supported(Backend);

impl Supported {
    #[inline]
    pub(crate) fn best() -> Self {
        Self(backend_of(best_tier()))
    }

    pub(crate) fn new(backend: Backend) -> Option<Self> {
        let is_supported = match backend {
            Backend::Scalar | Backend::Neon => true,
            Backend::Dotprod => best_tier() >= DOTPROD,
            Backend::I8mm => best_tier() >= I8MM,
            _ => false,
        };
        is_supported.then_some(Self(backend))
    }

    #[inline]
    pub(crate) fn name(self) -> Backend {
        self.0
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // A constant condition, so that other kernels are not compiled for these tiers.
        if const { K::WANTS_DOT } {
            match self.0 {
                // SAFETY: `self` names this back end only if the CPU has its tier.
                Backend::Dotprod => return unsafe { enter_dotprod(kernel) },
                // SAFETY: likewise.
                Backend::I8mm => return unsafe { enter_i8mm(kernel) },
                _ => {}
            }
        }
        if self.0 == Backend::Scalar { scalar::run(kernel) } else { enter_neon(kernel) }
    }
}

#[inline]
pub(super) const fn backend_of(tier: u8) -> Backend {
    match tier {
        I8MM => Backend::I8mm,
        DOTPROD => Backend::Dotprod,
        _ => Backend::Neon,
    }
}
