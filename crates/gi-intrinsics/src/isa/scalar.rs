//! The back end for any target: [`lanewise`] on 16 bytes.

use super::{Isa, lanewise, memory};
use crate::{Backend, FloatLane, IntLane, Kernel, Lane, Narrow, Product, Simd, Widen};

#[derive(Clone, Copy, Debug)]
struct Scalar;

type Reg = [u64; 2];

#[inline(never)]
pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run(Scalar)
}

impl Simd for Scalar {
    const BACKEND: Backend = Backend::Scalar;
    const FUSED: bool = false;
    const PRODUCT: Product = Product::Plain;
}

macro_rules! forward {
    ($($raw:ident[$($generics:tt)*]($($arg:ident: $type:ty),*) -> $out:ty = $plain:expr;)*) => {$(
        #[inline(always)]
        fn $raw<$($generics)*>(self, $($arg: $type),*) -> $out {
            $plain($($arg),*)
        }
    )*};
}

impl Isa for Scalar {
    type Reg = Reg;
    type Flags = Reg;

    forward! {
        raw_splat[T: Lane](value: T) -> Reg = lanewise::splat;
        raw_add[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::add::<T, _>;
        raw_sub[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::sub::<T, _>;
        raw_mul[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::mul::<T, _>;
        raw_min[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::min::<T, _>;
        raw_max[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::max::<T, _>;
        raw_div[T: FloatLane](a: Reg, b: Reg) -> Reg = lanewise::div::<T, _>;
        raw_sqrt[T: FloatLane](a: Reg) -> Reg = lanewise::sqrt::<T, _>;
        raw_round[T: FloatLane, const MODE: i32](a: Reg) -> Reg = lanewise::round::<T, MODE, _>;
        raw_dot_pairs[](sums: Reg, a: Reg, b: Reg) -> Reg = lanewise::dot::<i16, i16, 2, _>;
        raw_dot_quads[](sums: Reg, a: Reg, b: Reg) -> Reg = lanewise::dot::<u8, i8, 4, _>;
        raw_dot_matrices[](sums: Reg, a: Reg, b: Reg) -> Reg = lanewise::dot_matrices;
        raw_mul_wide[](a: Reg, b: Reg) -> [Reg; 2] = lanewise::mul_wide;
        raw_quad[const LANE: usize](a: Reg) -> Reg = lanewise::quad::<LANE, _>;
        raw_saturating_add[T: IntLane](a: Reg, b: Reg) -> Reg = lanewise::saturating_add::<T, _>;
        raw_saturating_sub[T: IntLane](a: Reg, b: Reg) -> Reg = lanewise::saturating_sub::<T, _>;
        raw_mul_high[T: IntLane](a: Reg, b: Reg) -> Reg = lanewise::mul_high::<T, _>;
        raw_logic[const OP: u8](a: Reg, b: Reg) -> Reg = lanewise::logic::<OP, _>;
        raw_shl[T: IntLane](a: Reg, count: u32) -> Reg = lanewise::shl::<T, _>;
        raw_shr[T: IntLane](a: Reg, count: u32) -> Reg = lanewise::shr::<T, _>;
        raw_shl_each[T: IntLane](a: Reg, counts: Reg) -> Reg = lanewise::shl_each::<T, _>;
        raw_shr_each[T: IntLane](a: Reg, counts: Reg) -> Reg = lanewise::shr_each::<T, _>;
        raw_eq[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::eq::<T, _>;
        raw_lt[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::lt::<T, _>;
        raw_le[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::le::<T, _>;
        raw_unordered[T: Lane](a: Reg, b: Reg) -> Reg = lanewise::unordered::<T, _>;
        raw_flag_logic[T: Lane, const OP: u8](a: Reg, b: Reg) -> Reg = lanewise::logic::<OP, _>;
        raw_select[T: Lane](flags: Reg, a: Reg, b: Reg) -> Reg = lanewise::select::<T, _>;
        raw_bits[T: Lane](flags: Reg) -> u64 = lanewise::bits::<T, _>;
        raw_widen[T: Widen<U>, U: Lane](a: Reg) -> Reg = lanewise::widen::<T, U, _>;
        raw_narrow[T: Narrow<U>, U: Lane](wide: [Reg; 4]) -> Reg = lanewise::narrow::<T, U, _>;
        raw_add_pairs[T: Widen<U>, U: Lane](a: Reg) -> Reg = lanewise::add_pairs::<T, U, _>;
        raw_round_to_f16[](a: Reg) -> Reg = lanewise::round_to_f16;
        raw_round_to_i32[](a: Reg) -> Reg = lanewise::round_to_i32;
        raw_round_to_f32[](a: Reg) -> Reg = lanewise::round_to_f32;
        raw_swap[const BYTES: usize](a: Reg) -> Reg = lanewise::swap::<BYTES, _>;
        raw_lookup[](indices: Reg, table: [u8; 16]) -> Reg = lanewise::lookup;
        raw_lookup_256[](indices: Reg, table: &[u8; 256]) -> Reg = lanewise::lookup_256;
        raw_interleave[T: Lane](a: Reg, b: Reg) -> [Reg; 2] = lanewise::interleave::<T, _>;
        raw_compress[T: Lane](bits: u64, a: Reg) -> Reg = lanewise::compress::<T, _>;
    }

    #[inline(always)]
    fn raw_prefetch(self, _: *const u8) {}

    #[inline(always)]
    fn raw_mul_add<T: FloatLane>(self, a: Reg, b: Reg, c: Reg) -> Reg {
        self.raw_add::<T>(self.raw_mul::<T>(a, b), c)
    }

    #[inline(always)]
    fn raw_first_lanes<T: Lane>(self, count: usize) -> Reg {
        memory::leading_ones(self, count * T::SIZE)
    }

    #[inline(always)]
    fn raw_any<T: Lane>(self, flags: Reg) -> bool {
        flags[0] | flags[1] != 0
    }
}
