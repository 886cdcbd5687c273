//! The greatest or least element, and its index.

use core::{hint::select_unpredictable, marker::PhantomData};

use gi_intrinsics::{Mask, Simd, Vector};

use super::{element::Element, ordered::Ordered, reduction::Reduction};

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
