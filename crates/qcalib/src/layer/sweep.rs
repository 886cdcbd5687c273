//! Rounds a panel of outputs, one input at a time.

use alloc::vec::Vec;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::feedback::Feedback;
use super::panel::{Row, WIDTH};
use super::product::{Product, TILE, shorten};

/// The values that a panel's weights can become. It keeps what it chose.
pub(super) trait Snap {
    /// The nearest such value to each `target`, which is for that input and the outputs from `lane`
    /// on. A squared residual there counts for `cost`.
    fn snap<S: Simd>(
        &mut self,
        input: usize,
        lane: usize,
        target: Vector<f32, S>,
        cost: f32,
    ) -> Vector<f32, S>;
}

/// Rounds the inputs of `feedback`. `errors` is scratch space.
pub(super) fn sweep(
    cpu: Cpu,
    weights: &[Row],
    feedback: &Feedback,
    values: &mut impl Snap,
    errors: &mut Vec<Row>,
) {
    errors.clear();
    let steps = feedback.order.len();
    for start in (0..steps).step_by(WIDTH) {
        let mut owed = [Row::ZERO; WIDTH];
        let owed = &mut owed[..WIDTH.min(steps - start).next_multiple_of(TILE)];
        let shares = feedback.shares.as_ref().map(|shares| &shares.panels[start / WIDTH]);
        // What all earlier bands pass on is one large product, which the cache serves better.
        if let Some(shares) = shares {
            Product { out: owed, left: &shares[..start], first: 0, right: errors }.add(cpu);
        }
        for (first, owed) in (0..).step_by(TILE).zip(owed.as_chunks_mut().0) {
            let top = start + first;
            if let Some(shares) = shares {
                let (left, right) = (&shares[start..top], &errors[start..]);
                Product { out: owed, left, first, right }.add(cpu);
            }
            cpu.run(RoundTile { weights, feedback, values, top, owed });
            if shares.is_some() {
                errors.extend_from_slice(owed);
            }
        }
    }
}

/// Rounds the steps from `top` on. `owed` comes with what earlier tiles pass on to each, and
/// leaves with its error.
struct RoundTile<'a, V> {
    weights: &'a [Row],
    feedback: &'a Feedback,
    values: &'a mut V,
    top: usize,
    owed: &'a mut [Row; TILE],
}

impl<V: Snap> Kernel for RoundTile<'_, V> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { weights, feedback, values, top, owed } = self;
        for (i, &input) in feedback.order[top..].iter().take(TILE).enumerate() {
            let mut shares = [0.0; TILE];
            if let Some(all) = &feedback.shares {
                for earlier in 0..i {
                    shares[earlier] = all.get(top + earlier, top + i);
                }
            }
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                let weight = simd.load(&weights[input][..], lane);
                let mut target = simd.load(&owed[i][..], lane);
                for earlier in 0..i {
                    target += simd.splat(shares[earlier]) * simd.load(&owed[earlier][..], lane);
                }
                let restored = values.snap(input, lane, target + weight, feedback.costs[top + i]);
                shorten(weight - restored).store(&mut owed[i][..], lane);
            }
        }
    }
}
