//! Tries steps on groups of weights, with a lane for each group.

use gi_intrinsics::{Simd, Vector};

use super::format::BLOCK;
use super::header::GROUPS;
use super::layout::Layout;
use crate::levels::gain;

/// One weight of each of sixteen groups.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) values: [f32; GROUPS],
    pub(super) importance: [f32; GROUPS],
}

pub(super) type Rows = [Row; BLOCK];

/// A step for each group, and its weighted squared error.
#[derive(Clone, Copy)]
pub(super) struct Tried<S: Simd> {
    pub(super) scale: Vector<f32, S>,
    pub(super) offset: Vector<f32, S>,
    pub(super) error: Vector<f32, S>,
}

impl<S: Simd> Tried<S> {
    /// In each lane, `other` if it has less error. One that is NaN has not.
    #[inline(always)]
    pub(super) fn or_better(self, other: Self) -> Self {
        let is_better = other.error.lt(self.error);
        Self {
            scale: is_better.select(other.scale, self.scale),
            offset: is_better.select(other.offset, self.offset),
            error: is_better.select(other.error, self.error),
        }
    }
}

/// The groups from `lane` on.
#[derive(Clone, Copy)]
pub(super) struct Groups<'a, S> {
    pub(super) simd: S,
    pub(super) rows: &'a [Row],
    pub(super) lane: usize,
    pub(super) layout: Layout,
}

/// A step, with the weighted sums that least squares needs to improve it.
pub(super) struct Trial<S: Simd> {
    pub(super) tried: Tried<S>,
    importance: Vector<f32, S>,
    levels: Vector<f32, S>,
    squared_levels: Vector<f32, S>,
    residuals: Vector<f32, S>,
    residuals_by_levels: Vector<f32, S>,
}

impl<S: Simd> Groups<'_, S> {
    /// The least value of each, and the greatest.
    #[inline(always)]
    pub(super) fn extremes(self) -> (Vector<f32, S>, Vector<f32, S>) {
        let mut low = self.simd.load(&self.rows[0].values, self.lane);
        let mut high = low;
        for row in self.rows {
            let x = self.simd.load(&row.values, self.lane);
            (low, high) = (low.min(x), high.max(x));
        }
        (low, high)
    }

    /// Gives each weight its nearest level under this step.
    #[inline(always)]
    pub(super) fn trial(self, scale: Vector<f32, S>, offset: Vector<f32, S>) -> Trial<S> {
        let Self { simd, rows, lane, layout } = self;
        let (zero, gain) = (simd.splat(0.0), gain(scale));
        let mut sums = Trial {
            tried: Tried { scale, offset, error: zero },
            importance: zero,
            levels: zero,
            squared_levels: zero,
            residuals: zero,
            residuals_by_levels: zero,
        };
        for row in rows {
            let x = simd.load(&row.values, lane) + offset;
            let importance = simd.load(&row.importance, lane);
            let level = layout.levels.nearest(x * gain);
            let residual = x - level * scale;
            let (weighted_level, weighted_residual) = (importance * level, importance * residual);
            sums.tried.error += weighted_residual * residual;
            sums.importance += importance;
            sums.levels += weighted_level;
            sums.squared_levels += weighted_level * level;
            sums.residuals += weighted_residual;
            sums.residuals_by_levels += weighted_residual * level;
        }
        sums
    }
}

impl<S: Simd> Trial<S> {
    /// The best step for the levels that the trial gave.
    #[inline(always)]
    pub(super) fn refitted(&self, layout: Layout) -> Tried<S> {
        let Tried { scale, offset, error } = self.tried;
        let simd = scale.simd();
        let mut more_offset = simd.splat(0.0);
        if layout.has_offset {
            let determinant = self.squared_levels * self.importance - self.levels * self.levels;
            let along = self.residuals_by_levels * self.levels;
            more_offset = (along - self.residuals * self.squared_levels) / determinant;
            if layout.groups() > 1 {
                // Multipliers have no sign.
                more_offset = more_offset.max(-offset);
            }
        }
        let along = self.residuals_by_levels + more_offset * self.levels;
        let more_scale = along / self.squared_levels;
        let by_offset = self.residuals + self.residuals + more_offset * self.importance;
        self.tried.or_better(Tried {
            scale: scale + more_scale,
            offset: offset + more_offset,
            error: error + more_offset * by_offset - more_scale * along,
        })
    }
}
