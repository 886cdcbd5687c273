//! The pass over a tensor and its restored copy, which gathers only the sums asked for.

use gi_intrinsics::{Cpu, Kernel, Simd};

use crate::{
    Element, Error,
    element::{Key, Sealed},
    scan::{GRAIN, Sum, Tally, for_each_pair_of_windows},
};

/// Σa².
pub(crate) const SIGNAL: u8 = 1;
/// Σ(a − b)².
pub(crate) const NOISE: u8 = 2;
/// Σa², Σb² and Σab.
pub(crate) const ANGLE: u8 = SIGNAL | 4;
/// All of them, and the count of `a` outside the bounds.
pub(crate) const ALL: u8 = ANGLE | NOISE;

/// Sums that were not asked for are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PairSums {
    pub(crate) count: u64,
    pub(crate) clipped: u64,
    pub(crate) signal: f64,
    pub(crate) restored: f64,
    pub(crate) dot: f64,
    pub(crate) noise: f64,
}

impl PairSums {
    /// The slices must have one length, not 0, and be finite.
    pub(crate) fn of<T: Element, const WANT: u8>(
        cpu: Cpu,
        a: &[T],
        b: &[T],
    ) -> Result<Self, Error> {
        Self::with_bounds::<T, WANT>(cpu, a, b, [0.0; 2])
    }

    pub(crate) fn with_bounds<T: Element, const WANT: u8>(
        cpu: Cpu,
        a: &[T],
        b: &[T],
        [low, high]: [f64; 2],
    ) -> Result<Self, Error> {
        Error::check_length(a.len(), b.len())?;
        Error::check_not_empty(a)?;
        let bounds = T::Key::bounds(low, high);
        let sums = cpu.fold_ranges(
            a.len(),
            GRAIN,
            |range| cpu.run(Pass::<T, WANT> { a: &a[range.clone()], b: &b[range], bounds }),
            Self::merge,
        );
        let finite = (sums.signal + sums.restored + sums.noise).is_finite();
        if finite { Ok(sums) } else { Err(Error::non_finite(a, b)) }
    }

    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            clipped: self.clipped.saturating_add(other.clipped),
            signal: self.signal + other.signal,
            restored: self.restored + other.restored,
            dot: self.dot + other.dot,
            noise: self.noise + other.noise,
        }
    }
}

struct Pass<'a, T: Element, const WANT: u8> {
    a: &'a [T],
    b: &'a [T],
    bounds: [<T as Sealed>::Key; 2],
}

impl<T: Element, const WANT: u8> Kernel for Pass<'_, T, WANT> {
    type Output = PairSums;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> PairSums {
        let [mut signal, mut restored, mut dot, mut noise] = [Sum::new(simd); 4];
        let mut clipped = Tally::new(simd);
        for_each_pair_of_windows(
            simd,
            self.a,
            self.b,
            #[inline(always)]
            |slot, a, b| {
                for half in 0..2 {
                    // Four vectors for each of four sums would not fit in sixteen registers.
                    let slot = if const { WANT == ALL } { half } else { 2 * slot + half };
                    let at = half * simd.lanes::<f64>();
                    let (a, b) = (simd.load_as(a, at), simd.load_as(b, at));
                    if const { WANT & SIGNAL != 0 } {
                        signal.add_product(slot, a, a);
                    }
                    if const { WANT & ANGLE == ANGLE } {
                        restored.add_product(slot, b, b);
                        dot.add_product(slot, a, b);
                    }
                    if const { WANT & NOISE != 0 } {
                        noise.add_product(slot, a - b, a - b);
                    }
                }
                if const { WANT == ALL } {
                    clipped.add_outside(simd.load_as(a, 0), a.len(), self.bounds);
                }
            },
        );
        PairSums {
            count: self.a.len() as u64,
            clipped: clipped.total() as u64,
            signal: signal.total(),
            restored: restored.total(),
            dot: dot.total(),
            noise: noise.total(),
        }
    }
}
