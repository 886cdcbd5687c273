//! Matrices cut into panels of 64 columns.
//!
//! Each column of a panel has a lane to itself, and sums run down the rows. So no result depends
//! on the width of a back end's vectors.

use core::ops::{Deref, DerefMut};

use gi_intrinsics::{Simd, Vector};

/// The columns of a panel: a multiple of every back end's lanes.
pub(super) const WIDTH: usize = 64;

/// One row of a panel.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Row([f32; WIDTH]);

impl Row {
    pub(super) const ZERO: Self = Self([0.0; WIDTH]);
}

impl Deref for Row {
    type Target = [f32; WIDTH];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The nearest integer to `x` from `least` to `greatest`, with ties to even. Both bounds are
/// integers under 2²² in magnitude.
#[inline(always)]
pub(super) fn nearest<S: Simd>(
    x: Vector<f32, S>,
    least: Vector<f32, S>,
    greatest: Vector<f32, S>,
) -> Vector<f32, S> {
    let no_fraction = x.simd().splat(12_582_912.0);
    x.max(least).min(greatest) + no_fraction - no_fraction
}
