//! The product of two quantized tensors.

use core::marker::PhantomData;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Simd};

use crate::{
    Code, Error, Multiplier, QuantParams,
    element::load_steps,
    elementwise::{Elementwise, map, quarters},
    encode::Encoder,
    multiplier::shift_left_saturating,
    rescale::{Rescale, levels},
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
    map(cpu, (a, b), *params, must_cast_slice_mut(out))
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
