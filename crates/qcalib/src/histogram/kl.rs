//! The public form of the entropy search, for symmetric int8.

use gi_intrinsics::Cpu;

use super::{array::check_counts, search::least_divergence};
use crate::Error;

/// The magnitudes that int8 can tell apart.
const GROUPS: usize = 128;

/// Whether [`kl_search`] counts the first bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FirstBin {
    /// It counts like any other.
    #[default]
    Keep,
    /// It is taken as empty. Use this after a ReLU, whose zeros would drag the threshold down.
    Drop,
}

/// What [`kl_search`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct KlThreshold {
    /// How many bins are kept, from 128 to 2048.
    pub bin: usize,
    /// The divergence there in nats, to within 1e-10.
    pub divergence: f64,
    /// The magnitude at which to clip: `bin` times the width of a bin.
    pub threshold: f64,
    /// The threshold divided by 127. The zero point is 0.
    pub scale: f64,
}

/// The clipping threshold at which symmetric int8 changes a histogram of magnitudes least.
///
/// For each number of bins t from 128 to 2048 it compares two distributions over those bins.
/// - P is the counts, with all that lie beyond added to the last bin.
/// - Q cuts the bins into 128 equal groups, and shares each group's count evenly over the part of
///   it that is occupied. It leaves out what lies beyond, which puts a price on clipping.
///
/// Both are divided by the total count. The divergence is Σ P·ln(P/Q), where a bin with P > 0 and
/// Q = 0 adds 1. The result is the t with the least one, and the smallest t among those within
/// 1e-11 of each other. It is the same, bit for bit, on every back end.
///
/// [`Histogram`](super::Histogram) has an example.
///
/// # Errors
/// [`Error::Length`] unless there are 2048 counts, and [`Error::Empty`] if all that count are 0.
/// [`Error::Parameter`] for a negative count, counts whose sum is not finite, or a width that is
/// not positive or whose 2048 bins overflow.
pub fn kl_search(
    cpu: Cpu,
    counts: &[f64],
    bin_width: f64,
    first_bin: FirstBin,
) -> Result<KlThreshold, Error> {
    #[cfg(feature = "tracing")]
    let _span = tracing::debug_span!("kl_search").entered();
    check_counts(counts)?;
    let dropped;
    let counts = match first_bin {
        FirstBin::Keep => counts,
        FirstBin::Drop => {
            dropped = [&[0.0], &counts[1..]].concat();
            &dropped
        }
    };
    if counts.iter().all(|&count| count == 0.0) {
        return Err(Error::Empty);
    }
    let valid = bin_width > 0.0 && (bin_width * counts.len() as f64).is_finite();
    Error::check_parameter("the bin width", "positive and finite", bin_width, valid)?;

    let (bin, divergence) = least_divergence(cpu, counts, GROUPS);
    let threshold = bin as f64 * bin_width;
    Ok(KlThreshold { bin, divergence, threshold, scale: threshold / (GROUPS - 1) as f64 })
}
