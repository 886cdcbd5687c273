//! Weights as codes.

use alloc::{vec, vec::Vec};

use crate::Axis;

/// Rounded weights: a code `q` stands for `scale · (q − zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rounded<Q> {
    pub(super) codes: Vec<Q>,
    pub(super) scales: Vec<f32>,
    pub(super) zero_points: Vec<Q>,
    pub(super) axis: Axis,
    pub(super) block: usize,
    pub(super) noise: f64,
}

impl<Q: Copy + Into<i32>> Rounded<Q> {
    /// One for each weight, in the weights' layout.
    pub fn codes(&self) -> &[Q] {
        &self.codes
    }

    /// One for each block, output by output. Each is positive and normal.
    pub fn scales(&self) -> &[f32] {
        &self.scales
    }

    /// One for each scale.
    pub fn zero_points(&self) -> &[Q] {
        &self.zero_points
    }

    /// The inputs that share a scale. An output's last block may be shorter.
    pub fn block(&self) -> usize {
        self.block
    }

    /// The expected squared error of a row of outputs, summed over them: under the damped Hessian,
    /// or without one for independent inputs of variance 1.
    pub fn noise(&self) -> f64 {
        self.noise
    }

    /// The weights that the codes stand for, in the same layout.
    pub fn restore(&self) -> Vec<f32> {
        let (outputs, inner) = (self.axis.extent(), self.axis.inner());
        let blocks = self.scales.len() / outputs;
        let value = |code: Q, at: usize| {
            (code.into() - self.zero_points[at].into()) as f32 * self.scales[at]
        };
        let mut restored = vec![0.0; self.codes.len()];
        let slabs = self.codes.chunks(outputs * inner).zip(restored.chunks_mut(outputs * inner));
        for (outer, (codes, restored)) in slabs.enumerate() {
            if inner == 1 {
                let places = (outer / self.block..).step_by(blocks);
                for ((out, &code), at) in restored.iter_mut().zip(codes).zip(places) {
                    *out = value(code, at);
                }
                continue;
            }
            for (output, (codes, out)) in
                codes.chunks(inner).zip(restored.chunks_mut(inner)).enumerate()
            {
                let mut start = 0;
                while start < inner {
                    let block = (outer * inner + start) / self.block;
                    let end = inner.min((block + 1) * self.block - outer * inner);
                    for (out, &code) in out[start..end].iter_mut().zip(&codes[start..end]) {
                        *out = value(code, output * blocks + block);
                    }
                    start = end;
                }
            }
        }
        restored
    }
}
