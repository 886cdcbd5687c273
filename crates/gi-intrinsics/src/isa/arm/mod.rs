//! The AArch64 back ends: NEON, and two tiers that add instructions for products of bytes. This
//! module is compiled only where NEON is part of the target's baseline.

/// Calls an intrinsic, on arguments resized to its parameters.
macro_rules! call {
    ($intrinsic:expr; $($arg:expr),*) => {
        // SAFETY: the target has NEON, and these intrinsics touch no memory.
        unsafe { resize($intrinsic($(resize($arg)),*)) }
    };
}

mod arithmetic;
mod assembly;
mod convert;
mod detect;
mod masks;
mod products;
mod shuffle;
mod tiers;

use core::{
    arch::{aarch64::*, asm},
    mem::transmute,
};

use detect::{DOTPROD, I8MM};
pub(crate) use tiers::Supported;
use tiers::{Neon, backend_of};

use super::{Isa, Logic, Round, lanewise, memory, resize};
use crate::{Backend, FloatLane, IntLane, Lane, Narrow, Product, Simd, Widen, lane::id::*};

type Reg = uint8x16_t;

impl<const TIER: u8> Simd for Neon<TIER> {
    const BACKEND: Backend = backend_of(TIER);
    const FUSED: bool = true;
    const HAS_DOT: bool = TIER >= I8MM;
    const SATURATES: bool = true;
    const PRODUCT: Product = match TIER {
        I8MM => Product::Matrices,
        DOTPROD => Product::Lanes,
        _ => Product::Wide,
    };
}

// A trait has one `impl` block, so each file contributes its methods as a macro.
impl<const TIER: u8> Isa for Neon<TIER> {
    type Reg = Reg;
    type Flags = Reg;

    arithmetic::methods!();
    convert::methods!();
    masks::methods!();
    products::methods!();
    shuffle::methods!();

    #[inline(always)]
    fn raw_prefetch(self, address: *const u8) {
        // SAFETY: a prefetch never faults and changes no state.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
        }
    }

    #[inline(always)]
    fn raw_splat<T: Lane>(self, value: T) -> Reg {
        match T::ID {
            I8 | U8 => call!(vdupq_n_u8; value),
            I16 | U16 => call!(vdupq_n_u16; value),
            I32 | U32 => call!(vdupq_n_u32; value),
            I64 | U64 => call!(vdupq_n_u64; value),
            F32 => call!(vdupq_n_f32; value),
            _ => call!(vdupq_n_f64; value),
        }
    }
}
