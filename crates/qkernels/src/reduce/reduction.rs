//! What the shape kernels need to know about an operation.

use gi_intrinsics::{Cpu, Lane, Mask, Simd, Vector, Widen};

/// The input that one task of a thread reads.
pub(super) const GRAIN_BYTES: usize = 1 << 20;

/// A lane for each column and, for an indexed reduction, the tag of the row that it came from.
pub(super) struct Partials<'a, R: Reduction> {
    pub(super) values: &'a mut [R::Lane],
    pub(super) tags: &'a mut [R::Lane],
}

/// Takes the first `4 * steps` rows of `x` into the partials, four distant ones at a time. Each
/// row has room for a whole vector at its last column.
pub(super) struct ManyRows<'a, R: Reduction> {
    pub(super) x: &'a [R::Element],
    pub(super) steps: usize,
    pub(super) stride: usize,
    pub(super) width: usize,
    pub(super) partials: Partials<'a, R>,
}

/// A reduction in two levels: vector lanes take in up to [`SPAN`](Self::SPAN) elements each, and
/// are then merged into scalar totals, which have room for the whole axis.
pub(super) trait Reduction: Sized {
    type Element: Widen<Self::Lane>;
    type Lane: Lane;
    type Total: Copy + Default + Send + Sync;

    /// A lane that has taken in nothing, and an element that changes no lane.
    const IDENTITY: Self::Lane;
    /// How many elements a lane may take in, if all but 32 come through [`absorb`](Self::absorb);
    /// one by one, it may take 128. A multiple of 8.
    const SPAN: usize;
    /// Whether the total is the same in any order.
    const EXACT: bool = true;
    /// How many elements [`load_dense`](Self::load_dense) puts in each lane.
    const DENSITY: usize = 1;
    /// Whether a total holds the index of its value. Such a reduction selects one element, and
    /// implements the last four methods.
    const INDEXED: bool = false;

    /// What an element contributes.
    #[inline(always)]
    fn term<S: Simd>(x: Vector<Self::Lane, S>) -> Vector<Self::Lane, S> {
        x
    }

    fn combine<S: Simd>(
        a: Vector<Self::Lane, S>,
        b: Vector<Self::Lane, S>,
    ) -> Vector<Self::Lane, S>;

    /// Takes in four terms, adding one step to the chain that runs through `lanes`.
    #[inline(always)]
    fn absorb<S: Simd>(
        lanes: Vector<Self::Lane, S>,
        [a, b, c, d]: [Vector<Self::Lane, S>; 4],
    ) -> Vector<Self::Lane, S> {
        Self::combine(lanes, Self::combine(Self::combine(a, b), Self::combine(c, d)))
    }

    /// The terms of `x`, whose elements all belong to one total, in any lanes.
    #[inline(always)]
    fn load_dense<S: Simd>(simd: S, x: &[Self::Element]) -> Vector<Self::Lane, S> {
        Self::term(simd.load_as(x, 0))
    }

    /// Runs the main loop for columns.
    #[inline(always)]
    fn absorb_rows(cpu: Cpu, rows: ManyRows<Self>) {
        cpu.run(rows);
    }

    /// The total of one lane, at index 0.
    fn total(lane: Self::Lane) -> Self::Total;

    /// The total of all lanes, at index 0.
    #[inline(always)]
    fn collapse<S: Simd>(lanes: Vector<Self::Lane, S>) -> Self::Total {
        let folded = lanes.fold_lanes(
            #[inline(always)]
            |a, b| Self::combine(a, b),
        );
        Self::total(folded.first())
    }

    fn merge(a: Self::Total, b: Self::Total) -> Self::Total;

    /// `total` with its index moved up by `offset`.
    #[inline(always)]
    fn shift(total: Self::Total, _offset: usize) -> Self::Total {
        total
    }

    /// Where `a` is selected over a `b` of higher index.
    #[inline(always)]
    fn stands<S: Simd>(a: Vector<Self::Lane, S>, _b: Vector<Self::Lane, S>) -> Mask<Self::Lane, S> {
        a.simd().first_lanes(usize::MAX)
    }

    /// A row number below `SPAN` as a lane, in the same order.
    #[inline(always)]
    fn tag(_row: usize) -> Self::Lane {
        Self::IDENTITY
    }

    #[inline(always)]
    fn row(_tag: Self::Lane) -> usize {
        0
    }

    /// Moves the index of `total` up to the next element of `row` that has its value.
    #[inline(always)]
    fn locate<S: Simd>(_simd: S, _row: &[Self::Element], _total: &mut Self::Total) {}
}
