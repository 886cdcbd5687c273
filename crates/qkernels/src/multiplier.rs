//! Fixed-point multipliers, bit-exact with LiteRT.

use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Error,
    elementwise::{Elementwise, map},
};

/// A non-negative real as `mantissa · 2^(exponent − 31)`, for scaling integers without floats.
///
/// ```
/// let third = qkernels::Multiplier::new(1.0 / 3.0)?;
/// assert_eq!((third.mantissa(), third.exponent()), (1_431_655_765, -1));
/// assert_eq!(third.apply(-300), -100);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiplier {
    mantissa: i32,
    exponent: i32,
}

impl Multiplier {
    /// The nearest multiplier with a mantissa of at least 2³⁰, ties away from zero. Anything that
    /// rounds to less than 2⁻³² becomes zero.
    ///
    /// # Errors
    /// [`Error::Multiplier`] if `real` is negative, not finite, or rounds to 2³⁰ or more.
    pub fn new(real: f64) -> Result<Self, Error> {
        if !real.is_finite() || real < 0.0 {
            return Err(Error::Multiplier(real));
        }
        let (fraction, exponent) = libm::frexp(real);
        let (mantissa, exponent) =
            match i32::try_from(libm::round(fraction * 2_147_483_648.0) as i64) {
                Ok(mantissa) => (mantissa, exponent),
                Err(_) => (1 << 30, exponent + 1),
            };
        match exponent {
            ..-31 => Ok(Self { mantissa: 0, exponent: 0 }),
            31.. => Err(Error::Multiplier(real)),
            _ => Ok(Self { mantissa, exponent }),
        }
    }

    /// A multiplier as a model file stores it.
    ///
    /// # Errors
    /// [`Error::MultiplierParts`] if the mantissa is negative or the exponent is outside −31 to 30.
    #[inline]
    pub fn from_parts(mantissa: i32, exponent: i32) -> Result<Self, Error> {
        if mantissa >= 0 && (-31..=30).contains(&exponent) {
            Ok(Self { mantissa, exponent })
        } else {
            Err(Error::MultiplierParts { mantissa, exponent })
        }
    }

    /// The mantissa, with 31 fractional bits.
    #[inline]
    pub fn mantissa(self) -> i32 {
        self.mantissa
    }

    /// The power of two: a left shift if positive.
    #[inline]
    pub fn exponent(self) -> i32 {
        self.exponent
    }

    /// `x` times the multiplier, saturated to `i32`.
    ///
    /// Like LiteRT it rounds twice: the product with the mantissa and any left shift, ties towards
    /// +∞; then any right shift, ties away from zero. So it is not always the nearest integer:
    /// 1 × 0.25 gives 1. For a negative exponent the error is at most ½ + 2^(exponent − 1).
    #[inline]
    pub fn apply(self, x: i32) -> i32 {
        let scaled = i64::from(x) * i64::from(self.mantissa) + self.rounding(x < 0);
        (scaled >> self.fraction_bits()).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// One lane of [`Multipliers::apply_for_codes`], with no 64-bit shift.
    #[inline(always)]
    pub(crate) fn apply_for_code(mantissa: i32, exponent: i32, x: i32) -> i32 {
        let x = if exponent > 0 { x.saturating_mul(1 << exponent) } else { x };
        let product = ((i64::from(x) * i64::from(mantissa) + (1 << 30)) >> 31) as i32;
        if exponent >= 0 {
            return product;
        }
        let halves = (product + (product >> 31)) >> (-exponent - 1);
        (halves >> 1) + (halves & 1)
    }

    #[inline]
    pub(crate) fn fraction_bits(self) -> u32 {
        (31 - self.exponent) as u32
    }

    /// What to add to a product so that dropping its fraction bits makes both roundings at once.
    #[inline]
    pub(crate) fn rounding(self, negative: bool) -> i64 {
        let half = 1 << (self.fraction_bits() - 1);
        match (self.exponent < 0, negative) {
            (false, _) => half,
            (true, false) => half + (1 << 30),
            (true, true) => half - (1 << 30),
        }
    }

    #[inline(always)]
    pub(crate) fn splat<S: Simd>(self, simd: S) -> Multipliers<S> {
        Multipliers { mantissa: simd.splat(self.mantissa), exponent: simd.splat(self.exponent) }
    }
}

/// One multiplier in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Multipliers<S: Simd> {
    pub(crate) mantissa: Vector<i32, S>,
    pub(crate) exponent: Vector<i32, S>,
}

impl<S: Simd> Multipliers<S> {
    /// [`Multiplier::apply`] where no exponent is positive. Positive ones are taken as 0.
    #[inline(always)]
    pub(crate) fn shrink(self, x: Vector<i32, S>) -> Vector<i32, S> {
        x.mul_fixed_point(self.mantissa, (-self.exponent).max(x.simd().splat(0)))
    }

    /// [`Multiplier::apply`] where a positive exponent comes with a mantissa of at least 2³⁰, exact
    /// up to ±2²⁹: enough for a result that will saturate to 8 bits.
    #[inline(always)]
    pub(crate) fn apply_for_codes(self, x: Vector<i32, S>) -> Vector<i32, S> {
        let (simd, steps) = (x.simd(), self.shrink(shift_left_saturating(x, self.exponent)));
        // The caps leave room for a zero point.
        steps.min(simd.splat(1 << 29)).max(simd.splat(-1 << 29))
    }
}

/// `x·2^exponent` where the exponent is positive, and `x` elsewhere. What does not fit comes out
/// within a factor of 2 of the nearer limit.
#[inline(always)]
pub(crate) fn shift_left_saturating<S: Simd>(
    x: Vector<i32, S>,
    exponent: Vector<i32, S>,
) -> Vector<i32, S> {
    let (simd, shift) = (x.simd(), exponent.max(x.simd().splat(0)));
    x.min(simd.splat(i32::MAX) >> shift).max(simd.splat(i32::MIN) >> shift) << shift
}

/// [`Multiplier::apply`] on each element.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn multiply(cpu: Cpu, x: &[i32], multiplier: Multiplier, out: &mut [i32]) -> Result<(), Error> {
    map(cpu, x, multiplier, out)
}

impl Elementwise<&[i32]> for Multiplier {
    type Out = i32;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[i32], out: &mut [i32]) {
        for k in 0..4 {
            let at = k * simd.lanes::<i32>();
            let x = simd.load(x, at);
            let scaled =
                if self.exponent > 0 { grow(x, *self) } else { self.splat(simd).shrink(x) };
            scaled.store(out, at);
        }
    }
}

/// [`Multiplier::apply`] for a positive exponent: one rounding shift of the 64-bit product.
#[inline(always)]
fn grow<S: Simd>(x: Vector<i32, S>, multiplier: Multiplier) -> Vector<i32, S> {
    let (simd, shift) = (x.simd(), multiplier.fraction_bits());
    let (mantissa, greatest) = (simd.splat(multiplier.mantissa), simd.splat(i32::MAX));
    let (high, low) = (x.mul_high(mantissa), (x * mantissa).cast::<u32>());
    let floor = high << (32 - shift) | (low >> shift).cast();
    let half = (low >> (shift - 1)).cast() & simd.splat(1);
    let fits = (high >> (shift - 1)).eq(high >> 31);
    fits.select(floor.min(greatest - half) + half, greatest ^ high >> 31)
}
