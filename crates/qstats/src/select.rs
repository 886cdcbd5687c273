//! Order statistics, after Floyd and Rivest: a sample brackets the wanted ranks, one vector pass
//! keeps the values inside the bracket, and the search goes on among those. The sample affects
//! only the time taken, never the result.

use alloc::vec::Vec;

use gi_intrinsics::Cpu;

use crate::{
    Element, Error,
    element::Key,
    sieve::{Bracket, Sifted, sift},
};

/// Up to this many values for each rank, sampling costs more than it saves.
const FEW_VALUES: usize = 128;

/// How many standard deviations of a sample's rank a bracket reaches to each side.
const MARGIN: f64 = 2.5;

/// Writes the values that `x` would have at `ranks` if it were sorted. The ranks ascend, lie within
/// `x`, and are as many as `out` holds: at least one.
pub(crate) fn select<T: Element>(
    cpu: Cpu,
    x: &[T],
    ranks: &[usize],
    out: &mut [T::Key],
) -> Result<(), Error> {
    search(cpu, x, 0, ranks, out).ok_or_else(|| Error::non_finite(x, x))
}

/// `x` holds the values from rank `first` on. Gives `None` if one is not finite.
fn search<T: Element>(
    cpu: Cpu,
    x: &[T],
    first: usize,
    ranks: &[usize],
    out: &mut [T::Key],
) -> Option<()> {
    if x.len() <= ranks.len().max(2).saturating_mul(FEW_VALUES) {
        return search_copy(x, first, ranks, out);
    }
    let (least, greatest) = (ranks[0], ranks[ranks.len() - 1]);
    if greatest - least > x.len() / 2 {
        // One bracket around all of these would keep most of the data.
        let split = ranks.partition_point(|&rank| rank <= least.midpoint(greatest));
        search(cpu, x, first, &ranks[..split], &mut out[..split])?;
        return search(cpu, x, first, &ranks[split..], &mut out[split..]);
    }
    search_bracket(cpu, x, first, ranks, out, bracket(x, least - first, greatest - first))
}

fn search_bracket<T: Element>(
    cpu: Cpu,
    x: &[T],
    first: usize,
    ranks: &[usize],
    out: &mut [T::Key],
    bracket: Bracket<T::Key>,
) -> Option<()> {
    let Sifted { below, at_low, kept, at_high } = sift(cpu, x, bracket)?;
    let kept_from = first + below + at_low;
    let kept_end = kept_from + kept.len();
    let [low_start, kept_start, high_start, above_start] =
        [first + below, kept_from, kept_end, kept_end + at_high]
            .map(|end| ranks.partition_point(|&rank| rank < end));

    out[low_start..kept_start].fill(bracket.low);
    out[high_start..above_start].fill(bracket.high);
    if kept_start < high_start {
        let (ranks, out) = (&ranks[kept_start..high_start], &mut out[kept_start..high_start]);
        if kept.len() < x.len() - x.len() / 8 {
            search(cpu, &kept, kept_from, ranks, out)?;
        } else {
            // Giving up on samples that mislead keeps the time linear.
            search_copy(&kept, kept_from, ranks, out)?;
        }
    }
    drop(kept);

    // A bracket that reaches the end of the type cannot miss on that side.
    for (missed, low, high) in [
        (0..low_start, Key::LEAST, bracket.low),
        (above_start..ranks.len(), bracket.high, Key::GREATEST),
    ] {
        if !missed.is_empty() {
            let side = Bracket { low, high, count_ends: true, share: 0.0 };
            search_bracket(cpu, x, first, &ranks[missed.clone()], &mut out[missed], side)?;
        }
    }
    Some(())
}

/// Two values of `x` that most likely enclose the ranks from `least` to `greatest`.
fn bracket<T: Element>(x: &[T], least: usize, greatest: usize) -> Bracket<T::Key> {
    let mut sample = sample(x);
    let size = sample.len() as f64;
    let place = |rank: usize, side: f64| {
        let fraction = rank as f64 / x.len() as f64;
        size * fraction + side * (MARGIN * libm::sqrt(size * fraction * (1.0 - fraction)) + 1.0)
    };
    let (low_place, high_place) = (place(least, -1.0), place(greatest, 1.0));

    let (mut low, mut high) = (T::Key::LEAST.to_ordinal(), T::Key::GREATEST.to_ordinal());
    let mut lower_part = &mut sample[..];
    if high_place < size {
        let (before, &mut value, _) = lower_part.select_nth_unstable(high_place as usize);
        (lower_part, high) = (before, value);
    }
    if low_place >= 0.0 {
        low = *lower_part.select_nth_unstable(low_place as usize).1;
    }
    let at_ends: u32 = sample.iter().map(|&x| u32::from((x == low) | (x == high))).sum();
    let between: u32 = sample.iter().map(|&x| u32::from((low < x) & (x < high))).sum();
    let inside = f64::from(between + 2);
    Bracket {
        low: Key::from_ordinal(low),
        high: Key::from_ordinal(high),
        count_ends: at_ends > 2,
        share: (1.1 * (inside + 3.0 * libm::sqrt(inside)) / size).min(1.0),
    }
}

/// The ordinals of about n^⅔ / 3 values: one from a scrambled place in each stretch of `x`, so
/// that neither order nor a period in the data misleads it.
fn sample<T: Element>(x: &[T]) -> Vec<i32> {
    let stretch = 4 << (x.len().ilog2() / 3);
    let mut state = x.len() as u64;
    let pick = |values: &[T]| {
        // Knuth's MMIX generator, whose high bits are the good ones.
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        values[(((state >> 32) * stretch as u64) >> 32) as usize].key().to_ordinal()
    };
    x.chunks_exact(stretch).map(pick).collect()
}

/// As [`search`], by scalar selection in a copy of `x`.
fn search_copy<T: Element>(
    x: &[T],
    first: usize,
    ranks: &[usize],
    out: &mut [T::Key],
) -> Option<()> {
    let mut ordinals: Vec<i32> = x.iter().map(|value| value.key().to_ordinal()).collect();
    let finite = T::Key::LEAST.to_ordinal()..=T::Key::GREATEST.to_ordinal();
    if !ordinals.iter().fold(true, |all, ordinal| all & finite.contains(ordinal)) {
        return None;
    }
    put_in_place(&mut ordinals, first, ranks);
    for (out, rank) in out.iter_mut().zip(ranks) {
        *out = Key::from_ordinal(ordinals[rank - first]);
    }
    Some(())
}

/// Moves the value of each of `ranks` to where sorting would put it.
fn put_in_place(values: &mut [i32], first: usize, ranks: &[usize]) {
    let Some(&middle) = ranks.get(ranks.len() / 2) else { return };
    let (before, _, after) = values.select_nth_unstable(middle - first);
    put_in_place(before, first, &ranks[..ranks.partition_point(|&rank| rank < middle)]);
    put_in_place(after, middle + 1, &ranks[ranks.partition_point(|&rank| rank <= middle)..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples seldom mislead, so this supplies the brackets that a bad one would.
    #[test]
    fn any_bracket_gives_the_right_values() {
        let x: Vec<i32> = (0..3000).map(|i| i * 7 % 3000 / 3).collect();
        let ranks = [0, 1199, 1200, 1202, 1203, 1500, 1799, 1800, 1802, 1803, 2999];
        let ends = [i32::MIN, -1, 0, 400, 600, 999, 1000, i32::MAX];
        for cpu in testkit::backends() {
            for (index, &low) in ends.iter().enumerate() {
                for (&high, count_ends) in
                    ends[index..].iter().zip([true, false].into_iter().cycle())
                {
                    let (bracket, mut out) =
                        (Bracket { low, high, count_ends, share: 0.01 }, [0; 11]);
                    assert_eq!(search_bracket(cpu, &x, 0, &ranks, &mut out, bracket), Some(()));
                    assert_eq!(out, ranks.map(|rank| rank as i32 / 3), "{low} to {high}");
                }
            }
        }
    }
}
