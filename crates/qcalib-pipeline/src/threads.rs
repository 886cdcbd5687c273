//! Spreads work over the threads without letting their timing show in the result.

use crate::error::Result;

/// Maps items of very unequal cost on all threads. The error is the first in order, not in time.
pub(crate) fn try_map<T: Send, U: Send>(
    items: Vec<T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    qcalib_plan::try_map(items, |item| Ok(map(item)))?.into_iter().collect()
}
