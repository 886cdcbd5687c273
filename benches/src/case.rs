//! One job at one size: its shape, parameters and inputs.

use std::rc::Rc;

use aligned_vec::AVec;
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

/// A scale and a zero point.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Affine {
    /// The real value of one step.
    pub scale: f32,
    /// The code that stands for zero.
    pub zero_point: i32,
}

/// What is to be computed, in a form that can be sent to a peer.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Problem {
    /// The job's name. The part before a `/` names the operation.
    pub job: String,
    /// The extents before, of and after the axis that the operation works along: for a matrix
    /// product, M, K and N; for a 3×3 convolution, its pixels, the weights of an output, and its outputs.
    pub shape: [usize; 3],
    /// The meaning of the first input, if it is quantized.
    pub a: Affine,
    /// The meaning of the second input, if it is quantized.
    pub b: Affine,
    /// The meaning of the output, if it is quantized.
    pub out: Affine,
}

impl Problem {
    /// A problem with the usual parameters. No ratio of two scales is a round number.
    pub fn new(job: &str, shape: [usize; 3]) -> Self {
        Self {
            job: job.to_owned(),
            shape,
            a: Affine { scale: 0.0237, zero_point: 3 },
            b: Affine { scale: 0.0311, zero_point: -5 },
            out: Affine { scale: 0.0413, zero_point: 7 },
        }
    }

    /// The job's name without its variant.
    pub fn operation(&self) -> &str {
        self.job.split_once('/').map_or(&self.job, |(operation, _)| operation)
    }

    /// The number of elements in each input, or of products in a matrix product.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    fn input_len(&self, index: usize) -> usize {
        let [pixels, depth, outputs] = self.shape;
        match self.operation() {
            "matmul_i8" => self.shape[index] * self.shape[index + 1],
            "conv_i8" => [pixels * depth / 9, depth * outputs][index],
            "depthwise_i8" => [pixels * outputs, depth * outputs][index],
            _ => self.elements(),
        }
    }

    /// The number of results of a reduction.
    pub fn reduced(&self) -> usize {
        self.shape[0] * self.shape[2]
    }
}

/// The alignment of every buffer, ours and the peers'.
pub const ALIGNMENT: usize = 64;

/// The bytes of one input. Clones share them.
#[derive(Clone, Debug)]
pub struct Input {
    bytes: Rc<AVec<u8>>,
    element_size: usize,
}

impl Input {
    /// Copies `values` to an aligned buffer.
    pub fn new<T: Pod>(values: &[T]) -> Self {
        let bytes = Rc::new(AVec::from_slice(ALIGNMENT, bytemuck::cast_slice(values)));
        Self { bytes, element_size: size_of::<T>() }
    }

    /// The bytes as elements of type `T`.
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes)
    }

    /// Whether the two are clones.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.bytes, &other.bytes)
    }
}

/// A problem with its inputs.
#[derive(Clone, Debug)]
pub struct Case {
    /// What to compute.
    pub problem: Problem,
    /// Buffers that start with the inputs, and may be longer.
    pub inputs: Vec<Input>,
}

impl Case {
    /// The elements of input number `index`.
    pub fn input<T: Pod>(&self, index: usize) -> &[T] {
        &self.inputs[index].values()[..self.problem.input_len(index)]
    }

    /// The bytes of those elements, as the type that the input was made from.
    pub fn bytes(&self, index: usize) -> &[u8] {
        let input = &self.inputs[index];
        &input.bytes[..self.problem.input_len(index) * input.element_size]
    }
}
