//! The 32-bit accumulators of a convolution or matrix product to 8-bit codes.

use core::marker::PhantomData;

use bytemuck::{must_cast, must_cast_slice_mut};
use gi_intrinsics::{Cpu, Simd};

use super::channels::{Channel, Constants, PerChannel, map_per_axis, map_per_tensor, narrow_word};
use crate::{
    Axis, Code, Error, Multiplier, QuantParams,
    elementwise::quarters,
    encode::{Encoder, encode},
    error::check_scale,
    multiplier::{Multipliers, shift_left_saturating},
    rescale::{Rescale, float_steps, levels},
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
    /// The mantissa of the fixed method, or the bits of the float method's ratio.
    factor: i32,
    /// The exponent, or [`FLOAT`]; then the zero, least and greatest levels. As one word, they load
    /// as vectors when a layer's requantizers are laid side by side.
    bytes: u32,
    code: PhantomData<Q>,
}

const FLOAT: i8 = i8::MIN;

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
            multiplier.mantissa() << moved,
            (multiplier.exponent() - moved) as i8,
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
        Ok(Self::with_factor(ratio.to_bits() as i32, FLOAT, output))
    }

    fn with_factor(factor: i32, exponent: i8, output: QuantParams<Q>) -> Self {
        let Encoder { zero, least, greatest, .. } = Encoder::new(output);
        let bytes = u32::from_le_bytes(must_cast([exponent, zero, least, greatest]));
        Self { factor, bytes, code: PhantomData }
    }

    /// Its form for [`from_bytes`](Self::from_bytes), which may change with any release.
    pub fn to_bytes(self) -> [u8; 8] {
        must_cast([self.factor.to_le_bytes(), self.bytes.to_le_bytes()])
    }

    /// `N` requantizers whose bytes a host has joined. In a `static`, they stay in a device's flash:
    ///
    /// ```
    /// use qkernels::AccRequantizer;
    ///
    /// # macro_rules! include_bytes { ($file:literal) => { &[0; 512] } }
    /// static LAYER: [AccRequantizer<i8>; 64] = match AccRequantizer::from_bytes(include_bytes!("layer.bin")) {
    ///     Ok(requantizers) => requantizers,
    ///     Err(_) => panic!("layer.bin is out of date"),
    /// };
    /// ```
    ///
    /// # Errors
    /// [`Error::PackedForm`] unless the bytes are those of `N` requantizers.
    pub const fn from_bytes<const N: usize>(bytes: &[u8]) -> Result<[Self; N], Error> {
        let blank = Self { factor: 0, bytes: 0, code: PhantomData };
        let ((each, rest), mut all, mut index) = (bytes.as_chunks::<8>(), [blank; N], 0);
        if each.len() != N || !rest.is_empty() {
            return Err(Error::PackedForm);
        }
        while index < N {
            let words = each[index].as_chunks().0;
            let (factor, [exponent, _, least, greatest]) = (i32::from_le_bytes(words[0]), words[1]);
            let is_valid = match exponent as i8 {
                FLOAT => f32::from_bits(factor as u32).is_finite(),
                exponent => matches!(exponent, -31..=30),
            };
            if !is_valid || factor < 0 || least as i8 > greatest as i8 {
                return Err(Error::PackedForm);
            }
            all[index] = Self { factor, bytes: u32::from_le_bytes(words[1]), code: PhantomData };
            index += 1;
        }
        Ok(all)
    }

    #[inline(always)]
    pub(crate) fn rescale(&self) -> Rescale {
        let byte = |index: u32| (self.bytes >> (8 * index)) as i8;
        let encoder = Encoder { zero: byte(1), least: byte(2), greatest: byte(3), flip: Q::FLIP };
        Rescale {
            factor: self.factor,
            exponent: byte(0).into(),
            is_fixed: byte(0) != FLOAT,
            encoder,
        }
    }

    #[inline]
    fn channel(&self) -> Channel {
        let (mut words, rescale) = ([0; 4], self.rescale());
        words[FACTOR] = rescale.factor;
        words[EXPONENT] = rescale.exponent;
        words[ZERO_LEVEL] = rescale.encoder.zero.into();
        Channel { words, encoder: rescale.encoder }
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
    let (channel, out) = (requantizer.channel(), must_cast_slice_mut(out));
    let Rescale { exponent, is_fixed, .. } = requantizer.rescale();
    let (flip, grows) = (Q::FLIP, exponent > 0);
    if !is_fixed {
        map_per_tensor(cpu, x, Scale::<false> { flip, grows }, channel, out)
    } else {
        map_per_tensor(cpu, x, Scale::<true> { flip, grows }, channel, out)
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
    let (channel, out) = (AccRequantizer::channel, must_cast_slice_mut(out));
    let (flip, grows) =
        (Q::FLIP, requantizers.iter().any(|requantizer| requantizer.rescale().exponent > 0));
    if are_fixed(requantizers)? {
        map_per_axis(cpu, x, axis, Scale::<true> { flip, grows }, requantizers, channel, out)
    } else {
        map_per_axis(cpu, x, axis, Scale::<false> { flip, grows }, requantizers, channel, out)
    }
}

#[inline]
pub(crate) fn are_fixed<Q: Code>(requantizers: &[AccRequantizer<Q>]) -> Result<bool, Error> {
    const IS_FIXED: u32 = 1;
    const IS_FLOAT: u32 = 2;
    // Without an early exit this vectorizes.
    let method =
        |each: &AccRequantizer<Q>| if each.rescale().is_fixed { IS_FIXED } else { IS_FLOAT };
    match requantizers.iter().fold(0, |methods, each| methods | method(each)) {
        IS_FIXED => Ok(true),
        0 | IS_FLOAT => Ok(false),
        _ => Err(Error::MixedMethods),
    }
}

#[derive(Clone, Copy)]
struct Scale<const FIXED: bool> {
    flip: u8,
    /// Whether some exponent is positive.
    grows: bool,
}

impl<const FIXED: bool> PerChannel<i32> for Scale<FIXED> {
    type Out = u8;

    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(self, Channel { words, encoder }: Channel, x: &[i32], out: &mut [u8]) {
        let rescale =
            Rescale { factor: words[FACTOR], exponent: words[EXPONENT], is_fixed: FIXED, encoder };
        for (out, &x) in out.iter_mut().zip(x) {
            *out = rescale.apply(x);
        }
    }

    #[inline(always)]
    fn block<S: Simd>(self, simd: S, constants: impl Constants, x: &[i32], out: &mut [u8]) {
        let mut steps = quarters!(simd, |at| simd.load(x, at));
        let lanes = simd.lanes::<i32>();
        if FIXED && self.grows {
            for k in 0..4 {
                steps[k] =
                    shift_left_saturating(steps[k], constants.word(simd, EXPONENT, k * lanes));
            }
        }
        for k in 0..4 {
            let factor = constants.word(simd, FACTOR, k * lanes);
            steps[k] = if FIXED {
                Multipliers {
                    mantissa: factor,
                    exponent: constants.word(simd, EXPONENT, k * lanes),
                }
                .shrink(steps[k])
            } else {
                float_steps(steps[k], factor.cast())
            };
        }
        let levels = levels(steps, narrow_word(simd, constants, ZERO_LEVEL));
        encode(levels, constants.clamp(simd), self.flip).store(out, 0);
    }
}
