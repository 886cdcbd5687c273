//! An array of counts: its length, its sum, and what makes it valid.

use alloc::{boxed::Box, vec};

use crate::Error;

pub(super) const BINS: usize = 2048;

/// Built on the heap, as a microcontroller's stack is small.
pub(super) fn zeroed<T: Clone + Default + core::fmt::Debug, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().expect("the length is N")
}

/// The sum of some counts, in an order that does not depend on the back end.
#[inline(always)]
pub(super) fn sum(values: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    let (groups, rest) = values.as_chunks::<8>();
    for group in groups {
        for i in 0..8 {
            sums[i] += group[i];
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    rest.iter().fold(((a + e) + (c + g)) + ((b + f) + (d + h)), |sum, value| sum + value)
}

pub(super) fn check_counts(counts: &[f64]) -> Result<(), Error> {
    Error::check_length(BINS, counts.len())?;
    // A NaN or infinity shows in the sum. This form has no branch to keep it from vectorizing.
    let any_negative = counts.iter().fold(false, |any, &count| any | (count < 0.0));
    if !any_negative && sum(counts).is_finite() {
        return Ok(());
    }
    Err(match counts.iter().find(|count| !(count.is_finite() && **count >= 0.0)) {
        Some(&value) => {
            Error::Parameter { name: "a count", allowed: "finite and not negative", value }
        }
        None => Error::Parameter {
            name: "the sum of the counts",
            allowed: "finite",
            value: sum(counts),
        },
    })
}
