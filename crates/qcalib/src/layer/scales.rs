//! The scale and zero point of each block of weights.

use core::ops::Range;

use gi_intrinsics::{Kernel, Simd, Vector};

use super::pairs::PAIR_BOUND;
use super::panel::{Row, WIDTH, nearest};
use crate::Grid;

/// The steps that a search tries, as shares of the one that clips nothing.
const TRIED_STEPS: [f32; 8] = [1.0, 1.05, 0.96, 0.92, 0.88, 0.84, 0.79, 0.73];

/// The grids of one block of inputs, for a panel of outputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    pub(super) scale: Row,
    pub(super) zero_point: Row,
}

/// Chooses [`Steps`]; `None` if a weight is not finite.
pub(super) struct ChooseSteps<'a> {
    /// It ends with a row of zeros, the partner of inputs that have none.
    pub(super) weights: &'a [Row],
    pub(super) inputs: Range<usize>,
    pub(super) grid: Grid,
    /// Empty if pairs are free.
    pub(super) partners: &'a [[usize; 2]],
    /// What an error in each input's weight costs, if the step is to be searched for.
    pub(super) importance: Option<&'a [f32]>,
    pub(super) least_scale: &'a Row,
}

impl Kernel for ChooseSteps<'_> {
    type Output = Option<Steps>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<Steps> {
        let Self { weights, inputs, grid, partners, importance, least_scale } = self;
        let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
        let (least, greatest) = (grid.least() as f32, grid.greatest() as f32);
        let (per_step, block) = (simd.splat(greatest - least), &weights[inputs.clone()]);
        let mut steps = Steps { scale: Row::ZERO, zero_point: Row::ZERO };
        for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
            let (mut low, mut high, mut poison) = (zero, zero, zero);
            for row in block {
                let w = simd.load(&row[..], lane);
                (low, high, poison) = (w.min(low), w.max(high), poison + w * zero);
            }
            if poison.unordered(poison).bits() != 0 {
                return None;
            }
            if grid.is_symmetric() {
                high = high.max(-low);
                low = -high;
            }
            let mut scale = high / per_step - low / per_step;
            let mut floor = simd.load(&least_scale[..], lane);
            if !partners.is_empty() {
                let share = simd.splat(PAIR_BOUND.recip());
                for (row, &[first, second]) in block.iter().zip(&partners[inputs.clone()]) {
                    let w = simd.load(&row[..], lane) * share;
                    floor = floor.max((w + simd.load(&weights[first][..], lane) * share).abs());
                    floor = floor.max((w + simd.load(&weights[second][..], lane) * share).abs());
                }
            }
            scale = scale.max(floor);
            scale = scale.lt(simd.splat(f32::MIN_POSITIVE)).select(one, scale);
            let codes = Codes { least, greatest, middle: (low + high) / scale * simd.splat(0.5) };
            let mut zero_point = codes.zero_point(1.0);
            if let Some(importance) = importance {
                let share;
                (share, zero_point) = codes.search(block, &importance[inputs.clone()], lane, scale);
                scale = (scale * share).max(floor).max(simd.splat(f32::MIN_POSITIVE));
            }
            scale.store(&mut steps.scale[..], lane);
            zero_point.store(&mut steps.zero_point[..], lane);
        }
        Some(steps)
    }
}

#[derive(Clone, Copy)]
struct Codes<S: Simd> {
    least: f32,
    greatest: f32,
    /// Of the weights' extremes, in steps that clip nothing.
    middle: Vector<f32, S>,
}

impl<S: Simd> Codes<S> {
    /// Centres the codes on the weights, for a step of this `share`.
    #[inline(always)]
    fn zero_point(self, share: f32) -> Vector<f32, S> {
        let simd = self.middle.simd();
        let centre = simd.splat((self.least + self.greatest) / 2.0);
        let exact = centre - self.middle / simd.splat(share);
        nearest(exact, simd.splat(self.least), simd.splat(self.greatest))
    }

    /// Each try gives codes, and least squares the best step for those. Returns the step with the
    /// least error as a share of `scale`, and its zero point.
    #[inline(always)]
    fn search(
        self,
        block: &[Row],
        importance: &[f32],
        lane: usize,
        scale: Vector<f32, S>,
    ) -> (Vector<f32, S>, Vector<f32, S>) {
        /// Tried side by side, to keep the adders busy.
        const AT_ONCE: usize = 4;
        let simd = scale.simd();
        let (zero, inverse) = (simd.splat(0.0), simd.splat(1.0) / scale);
        let (mut best, mut best_share, mut best_point) =
            (zero, simd.splat(1.0), self.zero_point(1.0));
        for shares in TRIED_STEPS.as_chunks::<AT_ONCE>().0 {
            let mut points = [zero; AT_ONCE];
            for i in 0..AT_ONCE {
                points[i] = self.zero_point(shares[i]);
            }
            let (mut along, mut norm) = ([zero; AT_ONCE], [zero; AT_ONCE]);
            for (row, &importance) in block.iter().zip(importance) {
                let w = simd.load(&row[..], lane) * inverse;
                for i in 0..AT_ONCE {
                    let (least, greatest) = (simd.splat(self.least), simd.splat(self.greatest));
                    let exact = w * simd.splat(shares[i].recip());
                    let code = nearest(exact, least - points[i], greatest - points[i]);
                    let weighted = code * simd.splat(importance);
                    (along[i], norm[i]) = (along[i] + weighted * w, norm[i] + weighted * code);
                }
            }
            for i in 0..AT_ONCE {
                let share = along[i] / norm[i];
                // What least squares takes from the error; NaN, and so no better, for all zeros.
                let explained = share * along[i];
                let is_better = explained.gt(best);
                best = is_better.select(explained, best);
                best_share = is_better.select(share, best_share);
                best_point = is_better.select(points[i], best_point);
            }
        }
        (best_share, best_point)
    }
}
