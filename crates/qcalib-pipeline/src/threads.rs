//! Spreads work over the threads without letting their timing show in the result.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::error::Result;

/// Maps items of very unequal cost on all threads. The error is the first in order, not in time.
pub(crate) fn try_map<T: Send, U: Send>(
    items: Vec<T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    const UNSHARED: &str = "each place is visited once";
    let places = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    for_each_index(places.len(), &|index| {
        let (item, outcome) = &mut *places[index].lock().expect(UNSHARED);
        *outcome = item.take().map(&map);
    });
    places.into_iter().filter_map(|place| place.into_inner().expect(UNSHARED).1).collect()
}

/// Not generic, so that rayon's machinery is compiled once and not for every caller.
fn for_each_index(len: usize, body: &(dyn Fn(usize) + Sync)) {
    (0..len).into_par_iter().with_max_len(1).for_each(body);
}
