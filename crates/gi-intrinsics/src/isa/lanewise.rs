//! Every operation in plain Rust, one lane at a time: its definition, the scalar back end, and
//! the fallback of the others. Masks here are lanes of all ones or all zeros.
//!
//! The operations are `#[inline]`, not `always`: they use no intrinsics, and their loops are then
//! unrolled once rather than at every use, which saves much compile time.

use bytemuck::{Pod, bytes_of_mut};
use half::f16;

use super::{Logic, Round, resize};
use crate::{FloatLane, IntLane, Lane, Narrow, Widen, convert::NarrowLane};

#[inline(always)]
fn get<T: Pod, R: Pod>(reg: &R, lane: usize) -> T {
    assert!(lane < size_of::<R>() / size_of::<T>());
    // SAFETY: the lane lies within `reg`, and any bits are valid for `T`.
    unsafe { (&raw const *reg).cast::<T>().add(lane).read_unaligned() }
}

#[inline(always)]
fn set<T: Pod, R: Pod>(reg: &mut R, lane: usize, value: T) {
    assert!(lane < size_of::<R>() / size_of::<T>());
    // SAFETY: the lane lies within `reg`, `T` has no padding, and any bits are valid for `R`.
    unsafe { (&raw mut *reg).cast::<T>().add(lane).write_unaligned(value) }
}

/// A register whose lane `$i`, of type `$t`, is `$value`.
macro_rules! each_lane {
    ($t:ty, |$i:ident| $value:expr) => {{
        let (mut reg, mut $i) = (R::zeroed(), 0);
        while $i < const { size_of::<R>() / size_of::<$t>() } {
            set::<$t, R>(&mut reg, $i, $value);
            $i += 1;
        }
        reg
    }};
}

macro_rules! binary {
    ($($name:ident<$lanes:ident> = |$x:ident, $y:ident| $value:expr;)*) => {$(
        #[inline]
        pub(super) fn $name<T: $lanes, R: Pod>(a: R, b: R) -> R {
            each_lane!(T, |i| {
                let ($x, $y): (T, T) = (get(&a, i), get(&b, i));
                $value
            })
        }
    )*};
}

#[inline(always)]
fn flag<T: Lane>(set: bool) -> T {
    resize(if set { u64::MAX } else { 0 })
}

binary! {
    add<Lane> = |x, y| x.lane_add(y);
    sub<Lane> = |x, y| x.lane_sub(y);
    mul<Lane> = |x, y| x.lane_mul(y);
    min<Lane> = |x, y| if x < y { x } else { y };
    max<Lane> = |x, y| if x > y { x } else { y };
    div<FloatLane> = |x, y| x / y;
    saturating_add<IntLane> = |x, y| x.lane_saturating_add(y);
    saturating_sub<IntLane> = |x, y| x.lane_saturating_sub(y);
    mul_high<IntLane> = |x, y| x.lane_mul_high(y);
    shl_each<IntLane> = |x, y| x.lane_shl(y.to_count());
    shr_each<IntLane> = |x, y| x.lane_shr(y.to_count());
    eq<Lane> = |x, y| flag(x == y);
    lt<Lane> = |x, y| flag(x < y);
    le<Lane> = |x, y| flag(x <= y);
    unordered<Lane> = |x, y| flag(x.partial_cmp(&y).is_none());
}

#[inline]
pub(super) fn splat<T: Lane, R: Pod>(value: T) -> R {
    each_lane!(T, |i| value)
}

/// An `f32` goes through `f64`, which has enough bits that rounding twice does no harm.
#[inline]
pub(super) fn sqrt<T: FloatLane, R: Pod>(a: R) -> R {
    each_lane!(T, |i| T::from_f64(libm::sqrt(get::<T, R>(&a, i).to_f64())))
}

#[inline]
pub(super) fn round<T: FloatLane, const MODE: i32, R: Pod>(a: R) -> R {
    each_lane!(T, |i| {
        let x = get::<T, R>(&a, i).to_f64();
        T::from_f64(match MODE {
            Round::EVEN => libm::rint(x),
            Round::DOWN => libm::floor(x),
            Round::UP => libm::ceil(x),
            _ => libm::trunc(x),
        })
    })
}

/// Adds the products of `N` neighbouring lanes to each of `sums`.
#[inline]
pub(super) fn dot<A: Pod + Into<i32>, B: Pod + Into<i32>, const N: usize, R: Pod>(
    sums: R,
    a: R,
    b: R,
) -> R {
    each_lane!(i32, |i| {
        let mut sum: i32 = get(&sums, i);
        for k in N * i..N * (i + 1) {
            sum = sum.wrapping_add(get::<A, R>(&a, k).into() * get::<B, R>(&b, k).into());
        }
        sum
    })
}

#[inline]
pub(super) fn dot_matrices<R: Pod>(sums: R, a: R, b: R) -> R {
    each_lane!(i32, |i| {
        let (row, column): ([i8; 8], [i8; 8]) = (get(&a, i / 2), get(&b, i / 4 * 2 + i % 2));
        let products = row.into_iter().zip(column).map(|(a, b)| i32::from(a) * i32::from(b));
        products.fold(get(&sums, i), i32::wrapping_add)
    })
}

#[inline]
pub(super) fn mul_wide<R: Pod>(a: R, b: R) -> [R; 2] {
    let mut products = [R::zeroed(); 2];
    for i in 0..size_of::<R>() {
        set(&mut products, i, i16::from(get::<i8, R>(&a, i)) * i16::from(get::<i8, R>(&b, i)));
    }
    products
}

#[inline]
pub(super) fn quad<const LANE: usize, R: Pod>(a: R) -> R {
    each_lane!(u32, |i| get(&a, i / 4 * 4 + LANE))
}

#[inline]
pub(super) fn logic<const OP: u8, R: Pod>(a: R, b: R) -> R {
    each_lane!(u32, |i| {
        let (x, y): (u32, u32) = (get(&a, i), get(&b, i));
        match OP {
            Logic::AND => x & y,
            Logic::OR => x | y,
            _ => x ^ y,
        }
    })
}

#[inline]
pub(super) fn shl<T: IntLane, R: Pod>(a: R, count: u32) -> R {
    each_lane!(T, |i| get::<T, R>(&a, i).lane_shl(count))
}

#[inline]
pub(super) fn shr<T: IntLane, R: Pod>(a: R, count: u32) -> R {
    each_lane!(T, |i| get::<T, R>(&a, i).lane_shr(count))
}

#[inline(always)]
fn is_set<T: Lane, R: Pod>(flags: &R, lane: usize) -> bool {
    resize::<T, u64>(get(flags, lane)) != 0
}

#[inline]
pub(super) fn select<T: Lane, R: Pod>(flags: R, a: R, b: R) -> R {
    each_lane!(T, |i| if is_set::<T, R>(&flags, i) { get(&a, i) } else { get(&b, i) })
}

#[inline]
pub(super) fn bits<T: Lane, R: Pod>(flags: R) -> u64 {
    let mut bits = 0;
    for i in 0..size_of::<R>() / T::SIZE {
        bits |= u64::from(is_set::<T, R>(&flags, i)) << i;
    }
    bits
}

#[inline]
pub(super) fn widen<T: Widen<U>, U: Lane, R: Pod>(a: R) -> R {
    each_lane!(U, |i| get::<T, R>(&a, i).widen_lane())
}

#[inline]
pub(super) fn narrow<T: Narrow<U>, U: Lane, R: Pod>(wide: [R; 4]) -> R {
    each_lane!(U, |i| get::<T, [R; 4]>(&wide, i).narrow_lane())
}

#[inline]
pub(super) fn add_pairs<T: Widen<U>, U: Lane, R: Pod>(a: R) -> R {
    each_lane!(U, |i| {
        let [x, y]: [T; 2] = get(&a, i);
        U::lane_add(x.widen_lane(), y.widen_lane())
    })
}

#[inline(always)]
pub(super) fn round_to_f16<R: Pod>(a: R) -> R {
    let mut halves = R::zeroed();
    for i in 0..size_of::<R>() / 4 {
        set(&mut halves, i, f16::from_f32_const(get(&a, i)));
    }
    halves
}

#[inline]
pub(super) fn round_to_i32<R: Pod>(a: R) -> R {
    each_lane!(i32, |i| f64::from(get::<f32, R>(&a, i)).narrow_lane())
}

#[inline]
pub(super) fn round_to_f32<R: Pod>(a: R) -> R {
    each_lane!(f32, |i| get::<i32, R>(&a, i) as f32)
}

#[inline]
pub(super) fn swap<const BYTES: usize, R: Pod>(a: R) -> R {
    if const { BYTES >= 4 } {
        each_lane!(u32, |i| get(&a, i ^ (BYTES / 4)))
    } else {
        each_lane!(u8, |i| get(&a, i ^ BYTES))
    }
}

#[inline]
pub(super) fn lookup<R: Pod>(mut indices: R, table: [u8; 16]) -> R {
    for lane in bytes_of_mut(&mut indices) {
        *lane = if *lane < 128 { table[usize::from(*lane % 16)] } else { 0 };
    }
    indices
}

#[inline]
pub(super) fn lookup_256<R: Pod>(indices: R, table: &[u8; 256]) -> R {
    each_lane!(u8, |i| table[usize::from(get::<u8, R>(&indices, i))])
}

#[inline]
pub(super) fn interleave<T: Lane, R: Pod>(a: R, b: R) -> [R; 2] {
    let mut both = [R::zeroed(); 2];
    for i in 0..size_of::<R>() / T::SIZE {
        set::<[T; 2], _>(&mut both, i, [get(&a, i), get(&b, i)]);
    }
    both
}

#[inline]
pub(super) fn compress<T: Lane, R: Pod>(mut bits: u64, a: R) -> R {
    let (mut kept, mut count) = (R::zeroed(), 0);
    while bits != 0 {
        set::<T, R>(&mut kept, count, get(&a, bits.trailing_zeros() as usize));
        count += 1;
        bits &= bits - 1;
    }
    kept
}

/// For each mask of `log2(MASKS)` lanes, the shuffle that compresses them, with `N / log2(MASKS)`
/// indices for each lane. The unused ones have their top bit set.
#[allow(dead_code, reason = "targets without vectors have no use for it")]
pub(super) const fn compress_shuffles<const MASKS: usize, const N: usize>() -> [[u8; N]; MASKS] {
    let per_lane = N / MASKS.ilog2() as usize;
    let mut shuffles = [[0x80; N]; MASKS];
    let mut mask = 0;
    while mask < MASKS {
        let (mut from, mut to) = (0, 0);
        while from < N {
            if mask >> (from / per_lane) & 1 == 1 {
                shuffles[mask][to] = from as u8;
                to += 1;
            }
            from += 1;
        }
        mask += 1;
    }
    shuffles
}
