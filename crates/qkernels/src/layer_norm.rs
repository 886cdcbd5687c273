//! Layer normalization in integers.

use core::{fmt, marker::PhantomData};

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Kernel, Simd};

use crate::{
    Code, Error, Float, QuantParams,
    elementwise::{GRAIN, quarters},
    encode::Encoder,
    error::{check_len, check_rows},
};

/// The longest row whose sum of squares fits `u32`.
const LONGEST: usize = 1 << 16;

/// The fraction bits of a normalized value, which is under √[`LONGEST`].
const NORMAL_BITS: i32 = 21;

/// The fraction bits of a variance in squared steps, times the squared length of the row.
const VARIANCE_BITS: u32 = 16;

/// Prepared parameters for [`layer_norm`], in storage `B`.
///
/// ```
/// use qkernels::{Cpu, LayerNorm, QuantParams, layer_norm};
///
/// let (input, output) = (QuantParams::<u8>::from_scale(0.1, 7)?, QuantParams::<i8>::from_scale(0.02, 0)?);
/// let norm = LayerNorm::new(input, &[1.0f32, 2.0], &[0.0, -0.5], 1e-5, output, [0; 4])?;
/// let mut y = [0; 4];
/// layer_norm(Cpu::detect(), &[10, 90, 200, 100], &norm, &mut y)?;
/// assert_eq!(y, [-50, 75, 50, -125]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone)]
pub struct LayerNorm<I, O, B> {
    /// The gains, then the offsets.
    storage: B,
    constants: Constants,
    codes: PhantomData<(I, O)>,
}

#[derive(Clone, Copy, Debug)]
struct Constants {
    /// In the units of [`VARIANCE_BITS`].
    epsilon: u128,
    /// Those of the offsets, and of the high half of a normalized value times a gain.
    fraction_bits: u32,
    encoder: Encoder,
}

impl<I: Code, O: Code, B: AsRef<[i32]> + AsMut<[i32]>> LayerNorm<I, O, B> {
    /// Prepares `(x − mean) / √(variance + epsilon) · weight + bias` for rows as long as `weight`.
    /// `storage` has twice that length: a `&mut [i32]`, an array or a `Vec`.
    ///
    /// # Errors
    /// [`Error::Length`]; [`Error::EmptyAxis`]; [`Error::SumOverflow`] for rows of over 65,536;
    /// [`Error::Epsilon`]; [`Error::Multiplier`] unless each weight is under 2¹⁵ output steps, and
    /// [`Error::Bias`] unless each bias is under 2²⁵.
    pub fn new<F: Float>(
        input: QuantParams<I>,
        weight: &[F],
        bias: &[F],
        epsilon: f32,
        output: QuantParams<O>,
        mut storage: B,
    ) -> Result<Self, Error> {
        let (len, encoder) = (weight.len(), Encoder::new(output));
        check_rows(0, len)
            .and(check_len(len, bias.len()))
            .and(check_len(2 * len, storage.as_mut().len()))?;
        if len > LONGEST {
            return Err(Error::SumOverflow);
        } else if !(epsilon.is_finite() && epsilon >= 0.0) {
            return Err(Error::Epsilon(epsilon));
        }
        let steps = |value: F| f64::from(value.into()) / f64::from(output.scale());
        let mut largest = 1.0f64;
        for (index, (&weight, &bias)) in weight.iter().zip(bias).enumerate() {
            let (gain, offset) = (steps(weight).abs(), steps(bias).abs() / 1024.0);
            if !(..32768.0).contains(&gain) {
                return Err(Error::Multiplier(gain));
            } else if !(..32768.0).contains(&offset) {
                return Err(Error::Bias { index });
            }
            largest = largest.max(gain).max(offset);
        }
        let gain_bits = 29 - libm::ilogb(largest);
        let fraction_bits = gain_bits + NORMAL_BITS - 32;
        let (gains, offsets) = storage.as_mut().split_at_mut(len);
        for index in 0..len {
            gains[index] = libm::rint(libm::scalbn(steps(weight[index]), gain_bits)) as i32;
            let level = steps(bias[index]) + f64::from(encoder.zero) + 0.5;
            offsets[index] = libm::rint(libm::scalbn(level, fraction_bits)) as i32;
        }
        let ratio = len as f64 / f64::from(input.scale());
        let epsilon = libm::scalbn(f64::from(epsilon) * ratio * ratio, VARIANCE_BITS as i32);
        // Beyond this cap, every normalized value is 0.
        let epsilon = (libm::rint(epsilon) as u128).min(1 << 120);
        Ok(Self {
            storage,
            constants: Constants { epsilon, fraction_bits: fraction_bits as u32, encoder },
            codes: PhantomData,
        })
    }
}

impl<I, O, B> fmt::Debug for LayerNorm<I, O, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LayerNorm").field("constants", &self.constants).finish_non_exhaustive()
    }
}

/// Normalizes each row with integer arithmetic alone, so the codes are the same on every CPU.
///
/// The mean and variance are exact, and each code is within 0.6 of the real result, once that is
/// clamped. A row of equal codes gives the bias, even with an epsilon of 0.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::PartialRow`].
pub fn layer_norm<I: Code, O: Code, B: AsRef<[i32]>>(
    cpu: Cpu,
    x: &[I],
    norm: &LayerNorm<I, O, B>,
    out: &mut [O],
) -> Result<(), Error> {
    let (storage, constants) = (norm.storage.as_ref(), norm.constants);
    let (gains, offsets) = storage.split_at(storage.len() / 2);
    check_len(x.len(), out.len()).and(check_rows(x.len(), gains.len()))?;
    cpu.for_each_part(
        must_cast_slice_mut(out),
        GRAIN.next_multiple_of(gains.len()),
        |start, out| {
            cpu.run(Normalize { x: &x[start..], gains, offsets, constants, out });
        },
    );
    Ok(())
}

struct Normalize<'a, I> {
    x: &'a [I],
    gains: &'a [i32],
    offsets: &'a [i32],
    constants: Constants,
    out: &'a mut [u8],
}

impl<I: Code> Kernel for Normalize<'_, I> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, gains, offsets, constants, out } = self;
        let (len, least) = (gains.len(), simd.splat(I::LEAST));
        for (x, out) in x.chunks_exact(len).zip(out.chunks_exact_mut(len)) {
            // Counted from the least code, a lane's high half is 0, and one product squares it.
            let (mut sum, mut squares) = (simd.splat(0), simd.splat(0));
            simd.for_each_block(
                x,
                simd.lanes::<i32>(),
                #[inline(always)]
                |_, x| {
                    let codes = simd.load_or(x, 0, least) - least;
                    (sum, squares) = (sum + codes, squares.dot_pairs(codes.cast(), codes.cast()));
                },
            );
            let (sum, squares) = (sum.sum(), squares.sum() as u32);
            let variance = len as u64 * u64::from(squares) - (sum as u64).pow(2);
            let (reciprocal, shift) =
                reciprocal_root((u128::from(variance) << VARIANCE_BITS) + constants.epsilon);
            let (left, right) = (shift.max(0) as u32, (-shift).clamp(0, 31) as u32);
            // With the left shift folded in, the terms may wrap, but their difference fits.
            let (count, centre) = ((len as i32) << left, (sum + len as i32 * I::LEAST) << left);
            simd.for_each_block(
                ((x, out), gains, offsets),
                simd.lanes::<u8>(),
                #[inline(always)]
                |_, ((x, out), gains, offsets)| {
                    let levels = quarters!(simd, |at| {
                        let centred =
                            simd.load_as::<i32, I>(x, at) * simd.splat(count) - simd.splat(centre);
                        let normal = centred.mul_high(simd.splat(reciprocal)) >> right;
                        (normal.mul_high(simd.load(gains, at)) + simd.load(offsets, at))
                            >> constants.fraction_bits
                    });
                    constants.encoder.encode(levels).store(out, 0);
                },
            );
        }
    }
}

/// A mantissa and a left shift: shifting a centred code and taking the high half of its product with
/// the mantissa divides it by the root of `variance`, and leaves [`NORMAL_BITS`].
#[inline]
fn reciprocal_root(variance: u128) -> (i32, i32) {
    let Some(log) = variance.checked_ilog2() else { return (0, 0) };
    // Scaled by 4^doublings, it has a root from 2³⁰ up to 2³¹.
    let doublings = 30 - log as i32 / 2;
    let scaled =
        if doublings >= 0 { variance << (2 * doublings) } else { variance >> (-2 * doublings) };
    let mantissa = ((1 << 61) - 1) / (scaled as u64).isqrt();
    (mantissa as i32, doublings + VARIANCE_BITS as i32 / 2 + NORMAL_BITS + 32 - 61)
}
