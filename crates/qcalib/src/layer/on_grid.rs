//! Rounds to integer codes with a scale and a zero point.

use gi_intrinsics::{Simd, Vector};

use super::pairs::PAIR_BOUND;
use super::panel::{Row, nearest};
use super::scales::Steps;
use super::sweep::Snap;
use crate::Grid;

pub(super) struct OnGrid<'a> {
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

impl Snap for OnGrid<'_> {
    #[inline(always)]
    fn snap<S: Simd>(
        &mut self,
        input: usize,
        lane: usize,
        target: Vector<f32, S>,
        cost: f32,
    ) -> Vector<f32, S> {
        let (simd, steps) = (target.simd(), &self.steps[input / self.block]);
        let zero_point = simd.load(&steps.zero_point[..], lane);
        let mut low = simd.splat(self.grid.least() as f32) - zero_point;
        let mut high = simd.splat(self.grid.greatest() as f32) - zero_point;
        if let Some(&[first, second]) = self.partners.get(input) {
            let first = simd.load(&self.codes[first][..], lane);
            let second = simd.load(&self.codes[second][..], lane);
            low = low.max(simd.splat(-PAIR_BOUND) - first.min(second));
            high = high.min(simd.splat(PAIR_BOUND) - first.max(second));
        }
        let scale = simd.load(&steps.scale[..], lane);
        let code = nearest(target / scale, low, high);
        (code + zero_point).store(&mut self.codes[input][..], lane);
        let (restored, noise) = (code * scale, simd.load(&self.noise[..], lane));
        let residual = target - restored;
        (noise + residual * residual * simd.splat(cost)).store(&mut self.noise[..], lane);
        restored
    }
}
