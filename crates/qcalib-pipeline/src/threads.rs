//! Spreads work over the threads without letting their timing show in the result.

use rayon::prelude::*;

use crate::error::Result;

/// Maps items of very unequal cost on all threads. The error is the first in order, not in time.
pub(crate) fn try_map<T: Send, U: Send>(
    items: Vec<T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let outcomes: Vec<_> = items.into_par_iter().with_max_len(1).map(&map).collect();
    outcomes.into_iter().collect()
}
