//! Threads change no result.

use qkernels::{Adder, Axis, Cpu, add, quantize, quantize_per_axis};
use testkit::Rng;

use crate::{any_params, params};

const LEN: usize = 3 * 7 * 13 * 1100;

fn same_with_threads(kernel: impl Fn(Cpu, &mut [i8])) {
    let (mut alone, mut together) = (vec![1; LEN], vec![2; LEN]);
    kernel(Cpu::detect(), &mut alone);
    kernel(Cpu::detect().parallel(), &mut together);
    assert!(alone == together);
}

#[test]
fn parts_may_start_anywhere_in_a_channel() {
    let mut rng = Rng::new(1);
    let (x, codes) = (rng.vec(LEN, |rng| rng.uniform(-3.0, 3.0)), rng.vec(LEN, Rng::bits::<i8>));
    same_with_threads(|cpu, out| quantize(cpu, &x, params(0.02, 1), out).unwrap());

    let adder = Adder::new(params(0.02, 1), params(0.03, 2), params(0.04, 3)).unwrap();
    let reversed = Vec::from_iter(codes.iter().rev().copied());
    same_with_threads(|cpu, out| add(cpu, &codes, &reversed, &adder, out).unwrap());

    for (extent, inner) in [(3, 1), (7, 13), (1100, 3), (7, 1100), (3, LEN / 3)] {
        let (axis, params) =
            (Axis::new(LEN / extent / inner, extent, inner).unwrap(), rng.vec(extent, any_params));
        same_with_threads(|cpu, out| quantize_per_axis(cpu, &x, axis, &params, out).unwrap());
    }
}
