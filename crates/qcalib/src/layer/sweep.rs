//! Rounds a panel of outputs, one input at a time.

use alloc::vec::Vec;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::feedback::Feedback;
use super::pairs::PAIR_BOUND;
use super::panel::{Row, WIDTH, nearest};
use super::product::{Product, TILE, shorten};
use super::scales::Steps;
use crate::Grid;

pub(super) struct Sweep<'a> {
    pub(super) weights: &'a [Row],
    pub(super) grid: Grid,
    /// One for each `block` inputs.
    pub(super) steps: &'a [Steps],
    pub(super) block: usize,
    /// Empty if pairs are free.
    pub(super) partners: &'a [[usize; 2]],
    /// Zeros at first, with one more row than there are inputs.
    pub(super) codes: &'a mut [Row],
    /// The expected squared error of each output so far.
    pub(super) noise: Row,
}

impl Sweep<'_> {
    /// Rounds the inputs of `feedback`. `errors` is scratch space.
    pub(super) fn run(&mut self, cpu: Cpu, feedback: &Feedback, errors: &mut Vec<Row>) {
        errors.clear();
        for top in (0..feedback.order.len()).step_by(TILE) {
            let mut owed = [Row::ZERO; TILE];
            let shares = feedback.shares.as_ref().map(|shares| &shares.panels[top / WIDTH]);
            if let Some(shares) = shares {
                let (left, first) = (&shares[..top], top % WIDTH);
                Product { out: &mut owed, left, first, right: errors }.add(cpu);
            }
            cpu.run(RoundTile { sweep: self, feedback, top, owed: &mut owed });
            if shares.is_some() {
                errors.extend_from_slice(&owed);
            }
        }
    }
}

/// Rounds the steps from `top` on. `owed` comes with what earlier tiles pass on to each, and
/// leaves with its error.
struct RoundTile<'a, 'b> {
    sweep: &'a mut Sweep<'b>,
    feedback: &'a Feedback,
    top: usize,
    owed: &'a mut [Row; TILE],
}

impl Kernel for RoundTile<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { sweep, feedback, top, owed } = self;
        let (least, greatest) = (sweep.grid.least() as f32, sweep.grid.greatest() as f32);
        for (i, &input) in feedback.order[top..].iter().take(TILE).enumerate() {
            let (steps, weights) = (&sweep.steps[input / sweep.block], &sweep.weights[input]);
            let (cost, partners) = (feedback.costs[top + i], sweep.partners.get(input));
            let mut shares = [0.0; TILE];
            if let Some(all) = &feedback.shares {
                for earlier in 0..i {
                    shares[earlier] = all.get(top + earlier, top + i);
                }
            }
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                let weight = simd.load(&weights[..], lane);
                let mut target = simd.load(&owed[i][..], lane);
                for earlier in 0..i {
                    target += simd.splat(shares[earlier]) * simd.load(&owed[earlier][..], lane);
                }
                target += weight;
                let zero_point = simd.load(&steps.zero_point[..], lane);
                let mut low = simd.splat(least) - zero_point;
                let mut high = simd.splat(greatest) - zero_point;
                if let Some(&[first, second]) = partners {
                    let first = simd.load(&sweep.codes[first][..], lane);
                    let second = simd.load(&sweep.codes[second][..], lane);
                    low = low.max(simd.splat(-PAIR_BOUND) - first.min(second));
                    high = high.min(simd.splat(PAIR_BOUND) - first.max(second));
                }
                let scale = simd.load(&steps.scale[..], lane);
                let code = nearest(target / scale, low, high);
                (code + zero_point).store(&mut sweep.codes[input][..], lane);
                let (restored, noise) = (code * scale, simd.load(&sweep.noise[..], lane));
                let residual = target - restored;
                (noise + residual * residual * simd.splat(cost)).store(&mut sweep.noise[..], lane);
                shorten(weight - restored).store(&mut owed[i][..], lane);
            }
        }
    }
}
