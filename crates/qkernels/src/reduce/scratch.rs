//! Working memory on the stack, no larger than a call needs: clearing it is a cost that shows.

use super::reduction::Reduction;

/// The most outputs that are worked on together. Their part of a row should stream well from
/// memory, but stacks on bare metal are small.
pub(super) const TILE: usize = if cfg!(target_os = "none") { 128 } else { 1024 };

/// Room for some columns, a multiple of the lanes of any vector.
pub(super) struct Scratch<'a, R: Reduction> {
    /// A lane for each column.
    pub(super) values: &'a mut [R::Lane],
    /// For an indexed reduction, the row that each value came from.
    pub(super) tags: &'a mut [R::Lane],
    pub(super) totals: &'a mut [R::Total],
}

/// Calls `body` with room for at least `columns`, up to [`TILE`].
pub(super) fn with_scratch<R: Reduction>(columns: usize, body: &mut dyn FnMut(&mut Scratch<R>)) {
    match columns.min(TILE) {
        ..=128 => with_room::<R, 128>(body),
        129..=256 => with_room::<R, 256>(body),
        257..=512 => with_room::<R, 512>(body),
        _ => with_room::<R, TILE>(body),
    }
}

#[inline(never)]
fn with_room<R: Reduction, const N: usize>(body: &mut dyn FnMut(&mut Scratch<R>)) {
    #[repr(align(64))]
    struct Aligned<T>(T);

    let [values, tags] = &mut Aligned([[R::Lane::default(); N]; 2]).0;
    body(&mut Scratch { values, tags, totals: &mut Aligned([R::Total::default(); N]).0 });
}
