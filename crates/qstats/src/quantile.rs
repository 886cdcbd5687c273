//! Quantiles, interpolated between order statistics.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use crate::{
    Element, Error,
    element::Sealed,
    select::select,
    survey::{EXTREMES, Survey},
};

/// The `q`-quantile of `x`, by NumPy's default ("linear") method: with y = x sorted,
/// p = (n − 1)·q and i = ⌊p⌋, it is y\[i\] + (p − i)·(y\[⌈p⌉\] − y\[i\]), all in `f64`.
///
/// The result is exact, not an estimate. It takes about one pass over `x`, which is neither
/// changed nor sorted, and a copy of the values near the quantile. Time is linear for any input.
///
/// # Errors
/// [`Error::Quantile`] unless 0 ≤ `q` ≤ 1; [`Error::Empty`], [`Error::NonFinite`].
///
/// ```
/// let cpu = qstats::Cpu::detect();
/// let x = [8.0_f32, 1.0, 2.0, 4.0];
/// assert_eq!(qstats::quantile(cpu, &x, 0.5)?, 3.0);
///
/// let mut quartiles = [0.0; 3];
/// qstats::quantiles(cpu, &x, &[0.25, 0.5, 0.75], &mut quartiles)?;
/// assert_eq!(quartiles, [1.75, 3.0, 5.0]);
/// # Ok::<(), qstats::Error>(())
/// ```
pub fn quantile<T: Element>(cpu: Cpu, x: &[T], q: f64) -> Result<f64, Error> {
    let position = Position::new(x, q)?;
    let mut values = [T::Key::default(); 2];
    select(cpu, x, &position.ranks, &mut values)?;
    Ok(position.interpolate(values))
}

/// The [`quantile`] of `x` for each of `q`, in any order, written to `out`.
///
/// The quantiles share their work: k of them take time in proportion to n·log k.
///
/// # Errors
/// Those of [`quantile`], and [`Error::Length`] unless `out` is as long as `q`. They leave `out`
/// as it was.
pub fn quantiles<T: Element>(cpu: Cpu, x: &[T], q: &[f64], out: &mut [f64]) -> Result<(), Error> {
    Error::check_length(q.len(), out.len())?;
    if q.is_empty() {
        return Survey::of::<T, EXTREMES>(cpu, x).map(drop);
    }
    let positions = q.iter().map(|&q| Position::new(x, q)).collect::<Result<Vec<_>, _>>()?;
    let mut ranks: Vec<usize> = positions.iter().flat_map(|position| position.ranks).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let mut values = vec![T::Key::default(); ranks.len()];
    select(cpu, x, &ranks, &mut values)?;
    for (position, out) in positions.iter().zip(out) {
        let value_at = |rank| values[ranks.partition_point(|&other| other < rank)];
        *out = position.interpolate(position.ranks.map(value_at));
    }
    Ok(())
}

/// Where a quantile lies in the sorted data.
struct Position {
    ranks: [usize; 2],
    fraction: f64,
}

impl Position {
    fn new<T>(x: &[T], q: f64) -> Result<Self, Error> {
        Error::check_not_empty(x)?;
        if !(0.0..=1.0).contains(&q) {
            return Err(Error::Quantile(q));
        }
        let position = (x.len() - 1) as f64 * q;
        let rank = position as usize;
        let fraction = position - rank as f64;
        Ok(Self { ranks: [rank, rank + usize::from(fraction > 0.0)], fraction })
    }

    fn interpolate<K: Sealed>(&self, values: [K; 2]) -> f64 {
        let [below, above] = values.map(K::to_f64);
        // Adding zero turns −0 into +0.
        below + self.fraction * (above - below) + 0.0
    }
}
