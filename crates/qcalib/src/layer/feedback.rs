//! How each weight's rounding error is passed on to those that are rounded later.
//!
//! With H = RᵀR, an output's error is ‖Re‖². Rounding from the last input to the first, each can
//! cancel what the others have left in its row of R. This is LDLQ (Chee et al. 2023), which gives
//! GPTQ's codes (Frantar et al. 2022) without an inverse.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::hessian::Hessian;
use super::product::shorten_one;
use super::triangle::Triangle;
use crate::Error;

/// With fewer rows, the covariances are mostly chance.
const FEWEST_ROWS: u64 = 256;

/// What is added to the Hessian's diagonal.
#[derive(Clone, Copy)]
pub(super) struct Added {
    /// A share of each element itself.
    pub(super) own: f32,
    /// A share of their mean, which is positive.
    pub(super) common: f32,
}

/// A set of inputs that are rounded together.
#[derive(Clone, Debug)]
pub(super) struct Feedback {
    /// The inputs, in the order of rounding.
    pub(super) order: Vec<usize>,
    /// What a squared residual costs at each step of that order.
    pub(super) costs: Vec<f32>,
    /// The share of step i's error that step j takes on; none for rounding to nearest.
    pub(super) shares: Option<Triangle>,
}

impl Feedback {
    pub(super) fn none(inputs: usize) -> Self {
        Self { order: (0..inputs).collect(), costs: vec![1.0; inputs], shares: None }
    }

    /// One for each block of `hessian`, and each input's power over the mean power.
    pub(super) fn of(
        cpu: Cpu,
        hessian: &Hessian,
        centred: bool,
        damping: Added,
    ) -> Result<(Vec<Self>, Vec<f32>), Error> {
        let (offsets, share) = (hessian.offsets(), hessian.share());
        let mean = if centred { vec![0.0; hessian.inputs] } else { hessian.mean() };
        let element = |block: &Triangle, first: usize, i: usize, j: usize| {
            block.get(i - first, j - first) * share - offsets[i] * offsets[j] + mean[i] * mean[j]
        };
        let blocks = || (0..).step_by(hessian.width).zip(&hessian.blocks);
        let powers = blocks().flat_map(|(first, block)| {
            (first..first + block.size).map(move |i| element(block, first, i, i).abs())
        });
        let powers: Vec<f32> = powers.collect();
        let typical = powers.iter().map(|&x| f64::from(x)).sum::<f64>() / powers.len() as f64;
        let typical = typical as f32;
        if !typical.is_finite() {
            return Err(Error::Overflow);
        }
        // Dead inputs make every choice as good as another.
        if typical < 1e-30 {
            let costs = powers.clone();
            return Ok((vec![Self { costs, ..Self::none(powers.len()) }], vec![1.0; powers.len()]));
        }
        let of_block = |(first, block): (usize, &Triangle)| {
            let size = block.size;
            let mut order: Vec<usize> = (first..first + size).collect();
            // The strongest inputs go first, while there are most others to make up for them.
            order.sort_by(|&a, &b| powers[b].total_cmp(&powers[a]));
            if hessian.rows() < FEWEST_ROWS {
                let costs = order.iter().map(|&input| powers[input]).collect();
                return Self { order, costs, shares: None };
            }
            let (last, inverse) = (size - 1, typical.recip());
            let mut root = Triangle::from_fn(size, |i, j| {
                let value = element(block, first, order[last - i], order[last - j]) * inverse;
                if i == j { value + value * damping.own + damping.common } else { value }
            });
            root.factor(cpu, damping.common);
            let pivots: Vec<f32> = (0..size).rev().map(|i| root.get(i, i)).collect();
            let shares = Triangle::from_fn(size, |i, j| {
                shorten_one(root.get(last - j, last - i) / pivots[j])
            });
            let costs = pivots.iter().map(|pivot| pivot * pivot * typical).collect();
            Self { order, costs, shares: Some(shares) }
        };
        let importance = powers.iter().map(|power| power / typical + damping.common).collect();
        Ok((blocks().map(of_block).collect(), importance))
    }
}
