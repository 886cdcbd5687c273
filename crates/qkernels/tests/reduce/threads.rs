//! Threads change no result.

use std::fmt::Debug;

use bytemuck::Pod;
use qkernels::{Axis, Cpu, reduce};
use testkit::{Rng, cases};

use crate::shapes::{Reducer, axis, by_column, bytes};

fn with_and_without_threads<O: Pod + Debug>(
    reducer: Reducer<f32, O>,
    x: &[f32],
    axis: Axis,
) -> Vec<O> {
    let [alone, shared] = [Cpu::detect(), Cpu::detect().parallel()].map(|cpu| {
        let mut out = vec![O::zeroed(); axis.outer() * axis.inner()];
        reducer(cpu, x, axis, &mut out).unwrap();
        out
    });
    assert!(bytes(&alone) == bytes(&shared), "{axis:?}");
    shared
}

#[test]
fn every_way_to_split_gives_the_same_bits() {
    let shapes = [
        axis(1, 800_001, 1),
        axis(1, 270_001, 3),
        axis(2, 300_001, 1),
        axis(60_001, 11, 1),
        axis(701, 999, 1),
        axis(30_001, 7, 3),
        axis(25, 49, 515),
        axis(1, 5, 130_001),
        axis(3, 201, 1100),
        axis(1, 601, 1100),
    ];
    let mut rng = Rng::new(11);
    let values = rng.vec(810_003, |rng| rng.uniform(-1.0, 2.0));
    for axis in shapes.into_iter().take(cases(shapes.len()).max(2)) {
        let x = &values[..axis.elements()];
        let sums = with_and_without_threads(reduce::sum, x, axis);
        let indices = with_and_without_threads::<u32>(reduce::argmax, x, axis);
        let want = by_column(x, axis, |column| {
            let greatest = column.iter().copied().fold(f32::MIN, f32::max);
            let sum: f64 = column.iter().copied().map(f64::from).sum();
            (sum, column.iter().position(|&x| x == greatest).unwrap() as u32)
        });
        for (output, &(sum, index)) in want.iter().enumerate() {
            let error = (f64::from(sums[output]) - sum).abs();
            assert!(error <= 1e-5 * axis.extent() as f64, "{axis:?}: sum {output}");
            assert_eq!(indices[output], index, "{axis:?}: index {output}");
        }
    }
}
