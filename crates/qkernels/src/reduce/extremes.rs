//! The greatest or least element, and its index.

use core::{hint::select_unpredictable, marker::PhantomData};

use gi_intrinsics::{Lane, Mask, Simd, Vector};

use super::{Element, reduction::Reduction};

/// A lane type in which elements are compared.
pub(super) trait Ordered: Lane {
    const LEAST: Self;
    const GREATEST: Self;
    /// For floats, the NaN whose bits are all ones: selecting it by a mask takes one `or`.
    const NAN: Self;
    /// How many row numbers a lane can tell apart.
    const TAGS: usize;

    fn tag(row: usize) -> Self;
    fn row(self) -> usize;

    /// The one value that stands for all that compare alike, so that results do not depend on the
    /// order in which they were met.
    #[inline(always)]
    fn canonical(self) -> Self {
        self
    }

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

impl Ordered for f32 {
    const LEAST: Self = Self::NEG_INFINITY;
    const GREATEST: Self = Self::INFINITY;
    const NAN: Self = Self::from_bits(u32::MAX);
    const TAGS: usize = 1 << 16;

    #[inline(always)]
    fn tag(row: usize) -> Self {
        // The floats from 1 up are normal, and in the order of their bits.
        Self::from_bits(1_f32.to_bits() + row as u32)
    }

    #[inline(always)]
    fn row(self) -> usize {
        usize::from(self.to_bits() as u16)
    }

    #[inline(always)]
    fn canonical(self) -> Self {
        if self.is_nan() { f32::NAN } else { self + 0.0 }
    }
}

macro_rules! ordered_integers {
    ($($lane:ty, $tags:expr;)*) => {$(
        impl Ordered for $lane {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
            const NAN: Self = 0;
            const TAGS: usize = $tags;

            #[inline(always)]
            fn tag(row: usize) -> Self {
                Self::MIN.wrapping_add(row as Self)
            }

            #[inline(always)]
            fn row(self) -> usize {
                self.abs_diff(Self::MIN) as usize
            }
        }
    )*};
}

ordered_integers! {
    i8, 1 << 8;
    u8, 1 << 8;
    i32, 1 << 16;
}

/// The greatest element if `MAX`, and otherwise the least; NaN if there is one.
pub(super) struct Extreme<T, const MAX: bool>(PhantomData<T>);

impl<T: Element, const MAX: bool> Extreme<T, MAX> {
    /// Gives `b` where either is NaN.
    #[inline(always)]
    fn pick<S: Simd>(a: Vector<T::Value, S>, b: Vector<T::Value, S>) -> Vector<T::Value, S> {
        if MAX { a.max(b) } else { a.min(b) }
    }

    #[inline(always)]
    fn lane_beats(a: T::Value, b: T::Value) -> bool {
        let stands = if MAX { a <= b } else { a >= b };
        !stands & !b.is_unordered()
    }
}

impl<T: Element, const MAX: bool> Reduction for Extreme<T, MAX> {
    type Element = T;
    type Lane = T::Value;
    type Total = T::Value;

    const IDENTITY: T::Value = if MAX { Ordered::LEAST } else { Ordered::GREATEST };
    const SPAN: usize = 1 << 16;

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<T::Value, S>, b: Vector<T::Value, S>) -> Vector<T::Value, S> {
        a.unordered(b).select(a.simd().splat(Ordered::NAN), Self::pick(a, b))
    }

    #[inline(always)]
    fn absorb<S: Simd>(
        lanes: Vector<T::Value, S>,
        [a, b, c, d]: [Vector<T::Value, S>; 4],
    ) -> Vector<T::Value, S> {
        let picked = Self::pick(Self::pick(Self::pick(a, b), Self::pick(c, d)), lanes);
        (a.unordered(b) | c.unordered(d)).select(a.simd().splat(Ordered::NAN), picked)
    }

    #[inline(always)]
    fn total(lane: T::Value) -> T::Value {
        lane
    }

    #[inline(always)]
    fn merge(a: T::Value, b: T::Value) -> T::Value {
        select_unpredictable(Self::lane_beats(b, a), b, a)
    }
}

/// The [`Extreme`] and the lowest index that holds it.
pub(super) struct ArgExtreme<T, const MAX: bool>(PhantomData<T>);

#[derive(Clone, Copy, Default)]
pub(super) struct Found<V> {
    value: V,
    pub(super) index: usize,
}

impl<T: Element, const MAX: bool> Reduction for ArgExtreme<T, MAX> {
    type Element = T;
    type Lane = T::Value;
    type Total = Found<T::Value>;

    const IDENTITY: T::Value = Extreme::<T, MAX>::IDENTITY;
    const SPAN: usize = T::Value::TAGS;
    const INDEXED: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<T::Value, S>, b: Vector<T::Value, S>) -> Vector<T::Value, S> {
        Extreme::<T, MAX>::combine(a, b)
    }

    #[inline(always)]
    fn absorb<S: Simd>(
        lanes: Vector<T::Value, S>,
        terms: [Vector<T::Value, S>; 4],
    ) -> Vector<T::Value, S> {
        Extreme::<T, MAX>::absorb(lanes, terms)
    }

    #[inline(always)]
    fn total(value: T::Value) -> Self::Total {
        Found { value, index: 0 }
    }

    #[inline(always)]
    fn merge(a: Self::Total, b: Self::Total) -> Self::Total {
        let beats = Extreme::<T, MAX>::lane_beats;
        let b_wins = beats(b.value, a.value) | !beats(a.value, b.value) & (b.index < a.index);
        select_unpredictable(b_wins, b, a)
    }

    #[inline(always)]
    fn shift(total: Self::Total, offset: usize) -> Self::Total {
        Found { index: total.index + offset, ..total }
    }

    #[inline(always)]
    fn stands<S: Simd>(a: Vector<T::Value, S>, b: Vector<T::Value, S>) -> Mask<T::Value, S> {
        a.unordered(a) | if MAX { a.ge(b) } else { a.le(b) }
    }

    #[inline(always)]
    fn tag(row: usize) -> T::Value {
        Ordered::tag(row)
    }

    #[inline(always)]
    fn row(tag: T::Value) -> usize {
        tag.row()
    }

    #[inline(always)]
    fn locate<S: Simd>(simd: S, row: &[T], total: &mut Self::Total) {
        let (lanes, value) = (simd.lanes::<T::Value>(), simd.splat(total.value));
        // A row holds a NaN only if that is its extreme. The value is there, so it comes before any
        // hit in the next row or in the zeros that pad a load.
        let hits = {
            #[inline(always)]
            |x: Vector<T::Value, S>| x.eq(value) | x.unordered(x)
        };
        let block_len = u64::BITS.min(4 * lanes as u32) as usize;
        let mut rest = &row[total.index..];
        let mut bits = 0;
        while let Some((block, after)) = rest.split_at_checked(block_len) {
            let (mut masks, mut either) = ([simd.first_lanes(0); 4], simd.first_lanes(0));
            for vector in 0..block_len / lanes {
                masks[vector] = hits(simd.load_as(block, vector * lanes));
                either = either | masks[vector];
            }
            if either.any() {
                for vector in 0..block_len / lanes {
                    bits |= masks[vector].bits() << (vector * lanes);
                }
                break;
            }
            rest = after;
        }
        if bits == 0 {
            simd.for_each_block(
                rest,
                lanes,
                #[inline(always)]
                |at, x| bits |= hits(simd.load_as(x, 0)).bits() << at,
            );
        }
        total.index = row.len() - rest.len() + bits.trailing_zeros() as usize;
    }
}
