//! Shapes that reach every path, and the check of a reduction on one of them.

use std::fmt::Debug;

use bytemuck::Pod;
use qkernels::{Axis, Cpu, Error};
use testkit::{Rng, cases, check_output, lengths};

pub(crate) type Reducer<T, O> = fn(Cpu, &[T], Axis, &mut [O]) -> Result<(), Error>;

pub(crate) fn axis(outer: usize, extent: usize, inner: usize) -> Axis {
    Axis::new(outer, extent, inner).unwrap()
}

/// Contiguous, narrow and wide shapes on both sides of each width and threshold, then random ones.
/// Every fifth for the 16-bit floats, which differ from `f32` only in their loads, and under emulation.
pub(crate) fn shapes<T>() -> Vec<Axis> {
    let mut shapes = Vec::new();
    for len in lengths().into_iter().filter(|&len| len > 0) {
        shapes.extend([axis(1, len, 1), axis(5, len, 1), axis(1, len, 3), axis(1, 9, len)]);
    }
    shapes.extend(
        [
            (1, 9001, 1),
            (4, 4200, 1),
            (2, 17_000, 1),
            (1100, 3, 1),
            (700, 2, 3),
            (3, 1, 700),
            (2, 7, 1100),
            (2, 32, 128),
            (2, 96, 42),
            (330, 5, 3),
            (2, 3, 1000),
            (2, 97, 2),
            (1, 8200, 2),
            (2, 1000, 5),
            (2, 49, 70),
            (1, 970, 17),
            (1, 257, 65),
            (1, 13, 2100),
        ]
        .map(|(outer, extent, inner)| axis(outer, extent, inner)),
    );
    let mut rng = Rng::new(3);
    for _ in 0..24 {
        let [outer, extent, inner] = [4, 90, 40].map(|most| rng.int(1..=most) as usize);
        shapes.push(axis(outer, extent, inner));
    }
    shapes.into_iter().step_by(if size_of::<T>() == 2 || is_emulated() { 5 } else { 1 }).collect()
}

pub(crate) fn is_emulated() -> bool {
    cases(2) < 2
}

/// `reference` of the elements of each output.
pub(crate) fn by_column<T: Copy, W>(x: &[T], axis: Axis, reference: impl Fn(&[T]) -> W) -> Vec<W> {
    let (extent, inner) = (axis.extent(), axis.inner());
    let column = |output: usize| -> Vec<T> {
        let first = output / inner * extent * inner + output % inner;
        (0..extent).map(|row| x[first + row * inner]).collect()
    };
    (0..axis.outer() * inner).map(|output| reference(&column(output))).collect()
}

#[track_caller]
pub(crate) fn check<T: Pod + Debug, O: Pod + Debug, W: Debug>(
    reducer: Reducer<T, O>,
    x: &[T],
    axis: Axis,
    reference: fn(&[T]) -> W,
    agrees: fn(&O, &W) -> bool,
) {
    // The harness prints what was wanted, so the shape goes there.
    let want = by_column(x, axis, |column| (reference(column), axis));
    check_output(
        x,
        &want,
        |cpu, x, out| reducer(cpu, x, axis, out).unwrap(),
        |got, (want, _)| agrees(got, want),
    );
}

/// The one result that all back ends give.
#[track_caller]
pub(crate) fn run<T, O: Pod + Debug>(reducer: Reducer<T, O>, x: &[T], axis: Axis) -> Vec<O> {
    let mut results = testkit::backends().into_iter().map(|cpu| {
        let mut out = vec![O::zeroed(); axis.outer() * axis.inner()];
        reducer(cpu, x, axis, &mut out).unwrap();
        out
    });
    let first = results.next().unwrap();
    for other in results {
        assert!(bytes(&other) == bytes(&first), "back ends differ: {first:?} and {other:?}");
    }
    first
}

pub(crate) fn bytes<T: Pod>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}
