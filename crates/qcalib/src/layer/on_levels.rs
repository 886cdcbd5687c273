//! Rounds to any levels, under steps that were chosen elsewhere.

use gi_intrinsics::{Simd, Vector};

use super::panel::Row;
use super::sweep::Snap;
use crate::Levels;

/// Targets are for the inputs as the Hessian saw them. The stored weights are `factors` times those.
pub(super) struct OnLevels<'a> {
    pub(super) levels: Levels,
    /// The inputs that share a row of `scales` and of `offsets`.
    pub(super) group: usize,
    pub(super) scales: &'a [Row],
    pub(super) offsets: &'a [Row],
    pub(super) factors: &'a [f32],
    /// What the stored weights become.
    pub(super) restored: &'a mut [Row],
}

impl Snap for OnLevels<'_> {
    #[inline(always)]
    fn snap<S: Simd>(
        &mut self,
        input: usize,
        lane: usize,
        target: Vector<f32, S>,
        _: f32,
    ) -> Vector<f32, S> {
        let simd = target.simd();
        let factor = simd.splat(self.factors[input]);
        let scale = simd.load(&self.scales[input / self.group][..], lane);
        let offset = simd.load(&self.offsets[input / self.group][..], lane);
        // With a scale of zero any level serves, and NaN gets one.
        let restored = self.levels.nearest((target * factor + offset) / scale) * scale - offset;
        restored.store(&mut self.restored[input][..], lane);
        restored / factor
    }
}
