//! What a job is.

use anyhow::Result;
use qkernels::{Axis, Cpu};

use crate::call::BoxedCall;
use crate::case::{Affine, Case, Problem};
use crate::data::{Data, LARGE, SMALL, Source};
use crate::limit::Limit;
use crate::results::Tolerance;

/// How a job views its elements.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Layout {
    /// As one run.
    Flat,
    /// As rows of this length.
    Rows(usize),
    /// As this many interleaved channels.
    Channels(usize),
    /// As 8×49×512, whatever the size.
    Middle,
    /// As a matrix of this many rows, worked on down its columns.
    Columns(usize),
    /// As an M×K and a K×N matrix, whatever the size.
    Product([usize; 3]),
    /// As a square image and the weights of a convolution, whose [`Problem::shape`] this is.
    Convolution([usize; 3]),
}

/// Sets up our call for a case.
pub type Prepare = fn(Cpu, &Case) -> Result<BoxedCall<'_>>;

/// A kernel with one kind of input.
#[derive(Clone, Debug)]
pub struct Job {
    /// The name in tables and filters.
    pub name: String,
    /// How the elements are viewed.
    pub layout: Layout,
    /// Sets up our call.
    pub prepare: Prepare,
    /// The least work that any implementation must do.
    pub limit: Limit,
    /// Whether a call on 16 elements is meant to take under 20 ns.
    pub is_light: bool,
    /// Whether it is compared with peers, of which one must then agree with it.
    pub is_raced: bool,
    pub(super) inputs: &'static [Data],
    /// The meanings of the first input and the output, where the usual ones do not suit.
    pub(super) affine: Option<(Affine, Affine)>,
    pub(super) tolerance: fn(&Problem) -> Tolerance,
}

impl Job {
    pub(super) fn new(name: &str, inputs: &'static [Data], prepare: Prepare) -> Self {
        Self {
            name: name.to_owned(),
            layout: Layout::Flat,
            prepare,
            limit: Limit::Read,
            is_light: false,
            is_raced: false,
            inputs,
            affine: None,
            tolerance: |_| Tolerance::EXACT,
        }
    }

    pub(super) fn laid_out(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Marks a job whose output is at least as large as its first input.
    pub(super) fn copying(self) -> Self {
        Self { limit: Limit::Copy, ..self }
    }

    pub(super) fn within(self, tolerance: fn(&Problem) -> Tolerance) -> Self {
        Self { tolerance, ..self }
    }

    pub(super) fn raced(self) -> Self {
        Self { is_raced: true, ..self }
    }

    /// The numbers of elements at which the job is measured.
    pub fn sizes(&self) -> Vec<usize> {
        match self.layout {
            Layout::Middle => vec![8 * 49 * 512],
            Layout::Product([m, k, n]) => vec![k * m.max(n)],
            Layout::Convolution([pixels, depth, outputs]) => vec![pixels * outputs.max(depth / 9)],
            _ => vec![SMALL, LARGE],
        }
    }

    /// How far a peer's output may be from ours.
    pub fn tolerance(&self, problem: &Problem) -> Tolerance {
        (self.tolerance)(problem)
    }

    /// The job on as much of `source` as fits its layout.
    pub fn case(&self, source: &mut Source) -> Case {
        let len = source.elements();
        let shape = match self.layout {
            Layout::Flat => [1, len, 1],
            Layout::Rows(row) => [len / row, row, 1],
            Layout::Channels(channels) => [1, len / channels, channels],
            Layout::Middle => [(len / (49 * 512)).min(8), 49, 512],
            Layout::Columns(rows) => [1, rows, len / rows],
            Layout::Product([m, k, n]) => [m.min(len / k), k, n.min(len / k)],
            Layout::Convolution([pixels, depth, outputs]) => {
                let outputs = outputs.min(len / depth);
                [pixels.min(len / outputs.max(depth / 9).max(1)).isqrt().pow(2), depth, outputs]
            }
        };
        let mut problem = Problem::new(&self.name, shape);
        if let Some(affine) = self.affine {
            (problem.a, problem.out) = affine;
        }
        Case { problem, inputs: self.inputs.iter().map(|&data| source.input(data)).collect() }
    }
}

pub(super) fn axis(case: &Case) -> Result<Axis> {
    Ok(Axis::of(&case.problem.shape, 1)?)
}

pub(super) fn params(affine: Affine) -> Result<qkernels::QuantParams<i8>> {
    Ok(qkernels::QuantParams::from_scale(affine.scale, affine.zero_point)?)
}
