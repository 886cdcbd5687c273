//! Moves counts to wider bins.

use super::array::{BINS, check_counts};
use crate::Error;

/// Writes the counts of a histogram whose bins are `ratio` times as wide. A bin's count is shared
/// between the new bins in proportion to their overlap with it, so the total stays.
///
/// ```
/// let mut wider = [0.0; 2048];
/// qcalib::rebin(&[1.0; 2048], 2.0, &mut wider)?;
/// assert_eq!((wider[1023], wider[1024]), (2.0, 0.0));
/// # Ok::<(), qcalib::Error>(())
/// ```
///
/// # Errors
/// [`Error::Length`] unless both slices have 2048 elements. [`Error::Parameter`] for a count that
/// is negative, counts whose sum is not finite, or a ratio that is not finite and at least 1.
pub fn rebin(counts: &[f64], ratio: f64, out: &mut [f64]) -> Result<(), Error> {
    check_counts(counts)?;
    Error::check_length(BINS, out.len())?;
    let valid = ratio.is_finite() && ratio >= 1.0;
    Error::check_parameter("the ratio", "finite and at least 1", ratio, valid)?;

    out.fill(0.0);
    let mut wide = 0;
    for (narrow, &count) in counts.iter().enumerate() {
        // How much of this bin lies before the end of the wide one.
        let share = (wide + 1) as f64 * ratio - narrow as f64;
        out[wide] += count * share.min(1.0);
        if share < 1.0 {
            wide += 1;
            out[wide] += count * (1.0 - share);
        }
    }
    Ok(())
}
