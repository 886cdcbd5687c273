//! The product of two quantized tensors.

use core::{marker::PhantomData, ops::RangeInclusive};

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Code, Error, Multiplier, QuantParams,
    element::{halves, load_steps},
    elementwise::{Elementwise, map, quarters},
    encode::Encoder,
    multiplier::shift_left_saturating,
    rescale::{Rescale, levels},
    target::IS_MICROCONTROLLER,
};

/// Prepared parameters for [`mul`].
///
/// ```
/// use qkernels::{Cpu, MulParams, QuantParams, mul};
///
/// let (halves, gate) = (QuantParams::<i8>::from_scale(0.5, 0)?, QuantParams::from_scale(1.0 / 256.0, -128)?);
/// let mut product = [0; 2];
/// mul(Cpu::detect(), &[40, -7], &[0, -128], &MulParams::new(halves, gate, halves)?, &mut product)?;
/// assert_eq!(product, [20, 0]); // 20 × ½, and -3.5 × 0
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MulParams<Q> {
    zero_points: [i32; 2],
    multiplier: Multiplier,
    encoder: Encoder,
    code: PhantomData<Q>,
}

impl<Q: Code> MulParams<Q> {
    /// Prepares to multiply codes of `a` and `b`, giving codes of `output`.
    ///
    /// # Errors
    /// [`Error::Multiplier`] if the product of the input scales is 2³⁰ times the output's, or more.
    pub fn new(
        a: QuantParams<Q>,
        b: QuantParams<Q>,
        output: QuantParams<Q>,
    ) -> Result<Self, Error> {
        let multiplier = Multiplier::new((a.scale() * b.scale() / output.scale()).into())?;
        let zero_points = [a.zero_point(), b.zero_point()];
        Ok(Self { zero_points, multiplier, encoder: Encoder::new(output), code: PhantomData })
    }
}

/// Multiplies two quantized tensors, bit-exact with LiteRT's reference kernel: [`Multiplier::apply`]
/// with the ratio of the scales, taken in `f32`, on the product of the codes less their zero
/// points; then the output's zero point and clamp.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn mul<Q: Code>(
    cpu: Cpu,
    a: &[Q],
    b: &[Q],
    params: &MulParams<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    let out = must_cast_slice_mut(out);
    // Arm has instructions for the fixed-point product.
    let prefers_halves = !cfg!(target_arch = "aarch64") && !IS_MICROCONTROLLER;
    if prefers_halves && EXPONENTS_IN_HALVES.contains(&params.multiplier.exponent()) {
        map(cpu, (a, b), InHalves(*params), out)
    } else {
        map(cpu, (a, b), *params, out)
    }
}

impl<Q: Code> Elementwise<(&[Q], &[Q])> for MulParams<Q> {
    type Out = u8;

    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(&self, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let Self { zero_points: [zero_a, zero_b], multiplier, encoder, .. } = *self;
        let (factor, exponent) = (multiplier.mantissa(), multiplier.exponent());
        let rescale = Rescale { factor, exponent, is_fixed: true, encoder };
        for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
            *out = rescale.apply((a.into() - zero_a) * (b.into() - zero_b));
        }
    }

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let a = load_steps(a, simd.splat(Q::wrapping_from(self.zero_points[0])));
        let b = load_steps(b, simd.splat(Q::wrapping_from(self.zero_points[1])));
        let (multipliers, lanes) = (self.multiplier.splat(simd), simd.lanes::<i32>());
        let mut products = quarters!(simd, |at| a[at / lanes] * b[at / lanes]);
        if self.multiplier.exponent() > 0 {
            products = quarters!(simd, |at| shift_left_saturating(
                products[at / lanes],
                multipliers.exponent
            ));
        }
        let steps = quarters!(simd, |at| multipliers.shrink(products[at / lanes]));
        self.encoder
            .encode_levels(levels(steps, [simd.splat(self.encoder.zero.into()); 2]))
            .store(out, 0);
    }
}

/// The right shifts that a 16-bit lane can make: ratios from 2⁻¹⁷ to ½.
const EXPONENTS_IN_HALVES: RangeInclusive<i32> = -16..=-1;

/// The same in 16-bit lanes, which hold the magnitude of any product: at most 255².
#[derive(Clone, Copy)]
struct InHalves<Q>(MulParams<Q>);

impl<Q: Code> Elementwise<(&[Q], &[Q])> for InHalves<Q> {
    type Out = u8;

    const IS_LONG: bool = true;
    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(&self, x: (&[Q], &[Q]), out: &mut [u8]) {
        self.0.plain(x, out);
    }

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let MulParams { zero_points: [zero_a, zero_b], multiplier, encoder, .. } = self.0;
        let (a, b) = (halves(simd.load(a, 0)), halves(simd.load(b, 0)));
        let mut levels = [simd.splat(i16::from(encoder.zero)); 2];
        for k in 0..2 {
            let (a, b) = (a[k] - simd.splat(zero_a as i16), b[k] - simd.splat(zero_b as i16));
            // All ones where the product is negative. `(x ^ sign) - sign` negates there.
            let sign = (a ^ b) >> 15;
            let magnitude = ((a * b) ^ sign) - sign;
            let steps = shrink_magnitude(magnitude.cast(), sign.cast(), multiplier).cast();
            levels[k] += (steps ^ sign) - sign;
        }
        encoder.encode_levels(Vector::narrow(levels)).store(out, 0);
    }
}

/// The magnitude of [`Multiplier::apply`], for one of [`EXPONENTS_IN_HALVES`].
#[inline(always)]
fn shrink_magnitude<S: Simd>(
    x: Vector<u16, S>,
    sign: Vector<u16, S>,
    multiplier: Multiplier,
) -> Vector<u16, S> {
    let simd = x.simd();
    // Long multiplication by the mantissa as a fraction of 2³², in digits of 16 bits.
    let mantissa = 2 * multiplier.mantissa() as u32;
    let (high, low) = (simd.splat((mantissa >> 16) as u16), simd.splat(mantissa as u16));
    let from_low = x.mul_high(low);
    let fraction = x * high + from_low;
    let whole = x.mul_high(high);
    let whole = fraction.lt(from_low).select(whole + simd.splat(1), whole);

    // Ties go towards +∞, so a negative one rounds down here. Only a short mantissa has any.
    let has_ties = simd.splat(u16::from(mantissa as u16 == 0));
    let product = whole + (fraction.saturating_sub(sign & has_ties) >> 15);
    let half_steps = product >> (-multiplier.exponent() - 1) as u32;
    (half_steps + simd.splat(1)) >> 1
}
