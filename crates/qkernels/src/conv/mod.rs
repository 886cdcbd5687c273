//! Convolution of images whose channels come last: with strides, dilation, groups and padding, and
//! depthwise. Bit-exact with LiteRT's reference kernels under [`AccRequantizer::fixed`].
//!
//! The weights are [`linear::Weights`](crate::linear::Weights):
//!
//! | Layer | Shape in LiteRT | Weights | Groups |
//! |---|---|---|---|
//! | convolution | `[outputs, height, width, channels / groups]` | `output_major` | any |
//! | depthwise | `[1, height, width, outputs]` | `input_major` | the input's channels |
//!
//! A depthwise layer has a kernel of its own if it has one output for each channel and weights with
//! a zero point of 0. Any other runs as a product for each group, which is slow if groups are tiny.
//!
//! ```
//! use qkernels::{AccRequantizer, Cpu, QuantParams, conv, linear::Weights};
//!
//! // Differences across, in each of two channels.
//! let codes = [-1, -1,
//!               1,  1];
//! let weights = Weights::input_major(&codes, 2, 2)?.for_convolution([1, 2], 2)?;
//! let params = QuantParams::<i8>::from_scale(1.0, 0)?;
//! let packed = weights.pack(params, vec![0; weights.packed_bytes()])?;
//! let requantizer = AccRequantizer::fixed(params.scale(), 1.0, params)?;
//!
//! let geometry = conv::Geometry::new([1, 1, 3, 2], [1, 2], [1, 1], conv::Padding::Same)?;
//! assert_eq!(geometry.output_shape(2), [1, 1, 3, 2]);
//! let mut y = [0; 6];
//! conv::convolve(Cpu::detect(), &[1, 10, 2, 30, 4, 60], &geometry, &packed, &[requantizer], &mut y)?;
//! assert_eq!(y, [1, 20, 2, 30, -4, -60]);
//! # Ok::<(), qkernels::Error>(())
//! ```

mod bands;
mod depthwise;
mod geometry;
mod patches;
mod run;
mod taps;

use core::marker::PhantomData;

use bytemuck::must_cast_slice;
use depthwise::Depthwise;
pub use geometry::Geometry;
use gi_intrinsics::Cpu;
use patches::Patches;

pub use crate::window::Padding;
use crate::{
    AccRequantizer, Code, Error,
    error::check_len,
    linear::{
        Packed,
        layer::Layer,
        product::Matrix,
        write::{write_codes, write_sums},
    },
};

/// `Σ (x − its zero point)·(weight − its zero point) + bias` for each window and each output,
/// exactly. Padding stands for 0. `out` has [`Geometry::output_shape`].
///
/// The working memory is on the stack: up to half as much again as that of
/// [`matmul_acc`](crate::linear::matmul_acc).
///
/// # Errors
/// [`Error::Window`] if the weights are for windows of another size. [`Error::Length`] unless the
/// weights and the slices match the geometry; [`Error::ShapeOverflow`].
pub fn convolve_acc<Q: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    geometry: &Geometry,
    weights: &Packed<Q, B>,
    out: &mut [i32],
) -> Result<(), Error> {
    with_layer(x, geometry, weights, out.len(), |layer| {
        write_sums(cpu, layer, out);
        Ok(())
    })
}

/// [`convolve_acc`], then [`requantize_acc`](crate::requantize_acc) with a requantizer for each
/// output, or one for all.
///
/// # Errors
/// Those of [`convolve_acc`]; [`Error::Length`] or [`Error::MixedMethods`] for the requantizers.
pub fn convolve<Q: Code, O: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    geometry: &Geometry,
    weights: &Packed<Q, B>,
    requantizers: &[AccRequantizer<O>],
    out: &mut [O],
) -> Result<(), Error> {
    with_layer(x, geometry, weights, out.len(), |layer| write_codes(cpu, layer, requantizers, out))
}

/// Checks the shapes, and picks the way to convolve.
#[inline(always)]
fn with_layer<Q: Code, B: AsRef<[u8]>>(
    x: &[Q],
    geometry: &Geometry,
    weights: &Packed<Q, B>,
    out_len: usize,
    write: impl FnOnce(&dyn Layer) -> Result<(), Error>,
) -> Result<(), Error> {
    let layout = &weights.layout;
    if layout.window != geometry.size {
        return Err(Error::Window);
    }
    check_len(layout.inputs / layout.taps() * layout.groups, geometry.channels)?;
    check_len(geometry.input_len(), x.len())?;
    let results = geometry.output_pixels().checked_mul(layout.outputs);
    check_len(results.ok_or(Error::ShapeOverflow)?, out_len)?;

    let operands = Matrix { x: must_cast_slice(x), layout, packed: weights.as_bytes() };
    let layer: &dyn Layer = if layout.is_depthwise() {
        &Depthwise::<Q> { operands, geometry, code: PhantomData }
    } else if geometry.is_pointwise() {
        &operands
    } else {
        &Patches { operands, geometry }
    };
    write(layer)
}
