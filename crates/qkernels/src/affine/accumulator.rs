//! The 32-bit accumulators of a convolution or matrix product to 8-bit codes.

use core::{marker::PhantomData, ops::Range};

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Simd, Vector};

use super::channels::{Channel, Constants, PerChannel, TILE, Tile, map_per_axis, map_per_tensor};
use crate::{
    Axis, Code, Error, Multiplier, QuantParams,
    elementwise::{map_on_this_thread, quarters},
    encode::{Encoder, encode},
    error::check_scale,
    multiplier::Multipliers,
};

/// Prepared parameters for [`requantize_acc`]: accumulators of scale `input_scale · weight_scale`,
/// bias included, to codes of `output`, whose clamp is the fused activation.
///
/// ```
/// use qkernels::{AccRequantizer, Cpu, QuantParams, requantize_acc};
///
/// let relu = QuantParams::<i8>::from_scale(0.25, -100)?.with_clamp(-100, 127)?;
/// let requantizer = AccRequantizer::fixed(0.5, 0.01, relu)?;
/// let mut codes = [0; 3];
/// requantize_acc(Cpu::detect(), &[-400, 1000, 1 << 20], &requantizer, &mut codes)?;
/// assert_eq!(codes, [-100, -80, 127]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AccRequantizer<Q> {
    channel: Channel,
    is_fixed: bool,
    code: PhantomData<Q>,
}

/// The mantissa of the fixed method, or the bits of the float method's ratio.
const FACTOR: usize = 0;
const EXPONENT: usize = 1;
const ZERO_LEVEL: usize = 2;

impl<Q: Code> AccRequantizer<Q> {
    /// The integer method, bit-exact with LiteRT's reference convolution: [`Multiplier::apply`]
    /// with the ratio of the scales, taken in `f64`. (LiteRT's reference fully-connected kernel
    /// rounds once, and can differ by 1.)
    ///
    /// # Errors
    /// [`Error::Scale`], or [`Error::Multiplier`] if the ratio is 2³⁰ or more.
    pub fn fixed(
        input_scale: f32,
        weight_scale: f32,
        output: QuantParams<Q>,
    ) -> Result<Self, Error> {
        check_scale(input_scale).and(check_scale(weight_scale))?;
        let ratio = f64::from(input_scale) * f64::from(weight_scale) / f64::from(output.scale());
        Ok(Self::from_multiplier(Multiplier::new(ratio)?, output))
    }

    /// The integer method with a multiplier that is already known, as from a model file
    /// ([`Multiplier::from_parts`]). The scale of `output` plays no part.
    pub fn from_multiplier(multiplier: Multiplier, output: QuantParams<Q>) -> Self {
        // The kernel saturates at the left shift, so the mantissa takes all of it that fits.
        let spare = multiplier.mantissa().leading_zeros() as i32 - 1;
        let moved = multiplier.exponent().clamp(0, spare);
        Self::with_factor(
            true,
            multiplier.mantissa() << moved,
            multiplier.exponent() - moved,
            output,
        )
    }

    /// The float method, bit-exact with ONNX Runtime's `QLinearConv` and XNNPACK: the accumulator
    /// times the ratio of the scales, all in `f32`, rounded with ties to even.
    ///
    /// # Errors
    /// [`Error::Scale`], or [`Error::Multiplier`] if the ratio overflows.
    pub fn float(
        input_scale: f32,
        weight_scale: f32,
        output: QuantParams<Q>,
    ) -> Result<Self, Error> {
        check_scale(input_scale).and(check_scale(weight_scale))?;
        let ratio = input_scale * weight_scale / output.scale();
        if ratio.is_infinite() {
            return Err(Error::Multiplier(ratio.into()));
        }
        Ok(Self::with_factor(false, ratio.to_bits() as i32, 0, output))
    }

    fn with_factor(is_fixed: bool, factor: i32, exponent: i32, output: QuantParams<Q>) -> Self {
        let (mut words, encoder) = ([0; 4], Encoder::new(output));
        words[FACTOR] = factor;
        words[EXPONENT] = exponent;
        words[ZERO_LEVEL] = encoder.zero.into();
        Self { channel: Channel { words, encoder }, is_fixed, code: PhantomData }
    }
}

/// Scales each accumulator as its [`AccRequantizer`] says, adds the zero point and clamps.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn requantize_acc<Q: Code>(
    cpu: Cpu,
    x: &[i32],
    requantizer: &AccRequantizer<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    let (channel, out) = (requantizer.channel, must_cast_slice_mut(out));
    if requantizer.is_fixed {
        map_per_tensor(cpu, x, Scale::<true> { flip: Q::FLIP }, channel, out)
    } else {
        map_per_tensor(cpu, x, Scale::<false> { flip: Q::FLIP }, channel, out)
    }
}

/// [`requantize_acc`] with one requantizer for each index of `axis`, as per-channel weights need.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis; [`Error::MixedMethods`].
pub fn requantize_acc_per_axis<Q: Code>(
    cpu: Cpu,
    x: &[i32],
    axis: Axis,
    requantizers: &[AccRequantizer<Q>],
    out: &mut [Q],
) -> Result<(), Error> {
    let channel = |requantizer: &AccRequantizer<Q>| requantizer.channel;
    let out = must_cast_slice_mut(out);
    if are_fixed(requantizers)? {
        map_per_axis(cpu, x, axis, Scale::<true> { flip: Q::FLIP }, requantizers, channel, out)
    } else {
        map_per_axis(cpu, x, axis, Scale::<false> { flip: Q::FLIP }, requantizers, channel, out)
    }
}

fn are_fixed<Q>(requantizers: &[AccRequantizer<Q>]) -> Result<bool, Error> {
    match requantizers.iter().filter(|requantizer| requantizer.is_fixed).count() {
        0 => Ok(false),
        fixed if fixed == requantizers.len() => Ok(true),
        _ => Err(Error::MixedMethods),
    }
}

/// The requantizers of a matrix's columns: one for each, or one for all.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a, Q> {
    requantizers: &'a [AccRequantizer<Q>],
    is_fixed: bool,
}

impl<'a, Q: Code> Columns<'a, Q> {
    /// The most columns that are prepared at a time.
    pub(crate) const MOST: usize = TILE;

    pub(crate) fn new(requantizers: &'a [AccRequantizer<Q>]) -> Result<Self, Error> {
        Ok(Self { requantizers, is_fixed: are_fixed(requantizers)? })
    }

    /// What requantizes these columns of one row.
    pub(crate) fn prepare(self, cpu: Cpu, columns: Range<usize>) -> impl Fn(&[i32], &mut [Q]) {
        let mut tile = Tile::EMPTY;
        for (at, column) in columns.enumerate() {
            tile.set(at, self.requantizers.get(column).unwrap_or(&self.requantizers[0]).channel);
        }
        move |x, out| {
            let out = must_cast_slice_mut(out);
            if self.is_fixed {
                map_on_this_thread(cpu, x, &(Scale::<true> { flip: Q::FLIP }, &tile), out);
            } else {
                map_on_this_thread(cpu, x, &(Scale::<false> { flip: Q::FLIP }, &tile), out);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Scale<const FIXED: bool> {
    flip: u8,
}

impl<const FIXED: bool> PerChannel<i32> for Scale<FIXED> {
    type Out = u8;

    #[inline(always)]
    fn block<S: Simd>(self, simd: S, constants: impl Constants, x: &[i32], out: &mut [u8]) {
        let levels = quarters!(simd, |at| {
            let (x, factor) = (simd.load(x, at), constants.word(simd, FACTOR, at));
            let steps = if FIXED {
                Multipliers { mantissa: factor, exponent: constants.word(simd, EXPONENT, at) }
                    .apply_for_codes(x)
            } else {
                let steps = x.round_to_f32() * factor.cast();
                steps.min(simd.splat(512.0)).max(simd.splat(-512.0)).round_to_i32()
            };
            steps + constants.word(simd, ZERO_LEVEL, at)
        });
        encode(Vector::narrow(levels), constants.clamp(simd), self.flip).store(out, 0);
    }
}
