//! The x86 tiers, what each needs of a CPU, and the only way into them.

use core::{arch::x86_64::*, fmt::Debug, marker::PhantomData};

use bytemuck::Pod;

use super::detect::Features;
use crate::{Backend, Kernel, isa::scalar};

pub(super) trait Tier: Copy + Debug + Send + Sync {
    type Reg: Pod;
    type Flags: Pod;
    const BACKEND: Backend;
    /// What a CPU must have to enter the tier, and so all that its code may use.
    const NEEDS: Features;

    const SSE42: bool = Self::NEEDS.contains(Features::SSE42);
    const AVX2: bool = Self::NEEDS.contains(Features::AVX2);
    const AVX512: bool = Self::NEEDS.contains(Features::AVX512);
    const VBMI: bool = Self::NEEDS.contains(Features::AVX512_VBMI);
    /// At the tier's own width.
    const VNNI: bool = Self::NEEDS.contains(if Self::AVX512 {
        Features::AVX512_VNNI
    } else {
        Features::AVX2_VNNI
    });
}

/// The token of tier `L`. Only the tier's entry point makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct X86<L>(PhantomData<L>);

macro_rules! tiers {
    ($($tier:ident, $backend:ident, $reg:ty, $flags:ty, $needs:ident, $features:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        struct $tier;

        impl Tier for $tier {
            type Reg = $reg;
            type Flags = $flags;
            const BACKEND: Backend = Backend::$backend;
            const NEEDS: Features = Features::$needs;
        }

        impl $tier {
            #[target_feature(enable = $features)]
            fn enter<K: Kernel>(kernel: K) -> K::Output {
                kernel.run(X86::<Self>(PhantomData))
            }
        }

        impl Has<$tier> {
            #[inline(always)]
            fn run<K: Kernel>(self, kernel: K) -> K::Output {
                // SAFETY: `self` says that the CPU has the features that `enter` enables.
                unsafe { $tier::enter(kernel) }
            }
        }
    )*};
}

tiers! {
    Sse2, Sse2, __m128i, __m128i, SSE2, "sse2";
    Sse42, Sse42, __m128i, __m128i, SSE42, "sse4.2,popcnt";
    Avx2, Avx2, __m256i, __m256i, AVX2, "avx2,fma,f16c,popcnt";
    Avx2Vnni, Avx2, __m256i, __m256i, AVX2_VNNI, "avx2,fma,f16c,popcnt,avxvnni";
    Avx512, Avx512, __m512i, u64, AVX512, "avx512f,avx512bw,avx512dq,avx512vl,popcnt";
    Avx512Vnni, Avx512, __m512i, u64, AVX512_VNNI, "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vnni";
    Avx512Vbmi, Avx512, __m512i, u64, AVX512_VBMI, "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vbmi";
}

/// Proof that this CPU has tier `L`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Has<L>(PhantomData<L>);

impl<L: Tier> Has<L> {
    #[inline]
    fn check() -> Option<Self> {
        Features::detect().contains(L::NEEDS).then_some(Self(PhantomData))
    }
}

/// A back end that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Supported(Choice);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Choice {
    Scalar,
    Sse2(Has<Sse2>),
    Sse42(Has<Sse42>),
    Avx2(Has<Avx2>),
    Avx512(Has<Avx512>),
}

impl Supported {
    #[inline]
    pub(crate) fn best() -> Self {
        Self::new(Backend::Avx512)
            .or_else(|| Self::new(Backend::Avx2))
            .or_else(|| Self::new(Backend::Sse42))
            .or_else(|| Self::new(Backend::Sse2))
            .unwrap_or(Self(Choice::Scalar))
    }

    #[inline]
    pub(crate) fn new(backend: Backend) -> Option<Self> {
        Some(Self(match backend {
            Backend::Scalar => Choice::Scalar,
            Backend::Sse2 => Choice::Sse2(Has::check()?),
            Backend::Sse42 => Choice::Sse42(Has::check()?),
            Backend::Avx2 => Choice::Avx2(Has::check()?),
            Backend::Avx512 => Choice::Avx512(Has::check()?),
            _ => return None,
        }))
    }

    #[inline]
    pub(crate) fn name(self) -> Backend {
        match self.0 {
            Choice::Scalar => Backend::Scalar,
            Choice::Sse2(_) => Backend::Sse2,
            Choice::Sse42(_) => Backend::Sse42,
            Choice::Avx2(_) => Backend::Avx2,
            Choice::Avx512(_) => Backend::Avx512,
        }
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // Constant conditions, so that other kernels are not compiled for these tiers.
        if const { K::WANTS_DOT } {
            match (self.0, Has::<Avx2Vnni>::check(), Has::<Avx512Vnni>::check()) {
                (Choice::Avx2(_), Some(vnni), _) => return vnni.run(kernel),
                (Choice::Avx512(_), _, Some(vnni)) => return vnni.run(kernel),
                _ => {}
            }
        }
        if const { K::WANTS_LOOKUP }
            && let (Choice::Avx512(_), Some(vbmi)) = (self.0, Has::<Avx512Vbmi>::check())
        {
            return vbmi.run(kernel);
        }
        match self.0 {
            Choice::Scalar => scalar::run(kernel),
            Choice::Sse2(tier) => tier.run(kernel),
            Choice::Sse42(tier) => tier.run(kernel),
            Choice::Avx2(tier) => tier.run(kernel),
            Choice::Avx512(tier) => tier.run(kernel),
        }
    }
}
