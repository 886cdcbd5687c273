//! The sum of two quantized tensors.
//!
//! The definition takes three fixed-point multiplications. One linear estimate gives the same level
//! except next to a tie, and with only 65,536 pairs of inputs, it can be tried on all of those.

use core::{marker::PhantomData, ops::RangeInclusive};

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Code, Error, Multiplier, QuantParams,
    element::load_steps,
    elementwise::{Elementwise, map, quarters},
    encode::{Encoder, rarely},
    target::{IS_MICROCONTROLLER, is_arm},
};

/// LiteRT shifts both inputs left by this much before it scales them.
const HEADROOM: u32 = 20;

/// Prepared parameters for [`add`].
///
/// ```
/// use qkernels::{Adder, Cpu, QuantParams, add};
///
/// let (halves, tenths) = (QuantParams::<i8>::from_scale(0.5, 0)?, QuantParams::from_scale(0.1, -10)?);
/// let adder = Adder::new(halves, tenths, QuantParams::from_scale(0.25, 0)?)?;
/// let mut sum = [0; 2];
/// add(Cpu::detect(), &[3, 127], &[0, 127], &adder, &mut sum)?;
/// assert_eq!(sum, [10, 127]); // 1.5 + 1.0, and a sum that saturates
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Adder<Q> {
    definition: Definition,
    estimate: Estimate,
    ties: Ties,
    encoder: Encoder,
    code: PhantomData<Q>,
}

/// How estimates next to a tie are settled.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ties {
    /// They are all right as they are.
    AsEstimated,
    /// They are all true ties, as with scales in a simple ratio, and go away from zero.
    AwayFromZero,
    /// Their block is redone by the definition.
    Redone,
}

impl<Q: Code> Adder<Q> {
    /// Prepares to add codes of `a` and `b`, giving codes of `output`. It takes some tens of
    /// microseconds, so keep the result.
    ///
    /// # Errors
    /// [`Error::Multiplier`] if the larger input scale is 2⁴⁹ times the output's, or more.
    pub fn new(
        a: QuantParams<Q>,
        b: QuantParams<Q>,
        output: QuantParams<Q>,
    ) -> Result<Self, Error> {
        let (scales, output_scale) =
            ([a, b].map(|input| f64::from(input.scale())), f64::from(output.scale()));
        let (zero_points, encoder) = ([a.zero_point(), b.zero_point()], Encoder::new(output));
        let common_scale = 2.0 * scales[0].max(scales[1]);
        let to_output = common_scale / (f64::from(1 << HEADROOM) * output_scale);
        let definition = Definition {
            zero_points,
            to_common_scale: [
                Multiplier::new(scales[0] / common_scale)?,
                Multiplier::new(scales[1] / common_scale)?,
            ],
            to_output: Multiplier::new(to_output)?,
        };
        // The definition strays from the real sum by under 3 of its own units.
        let estimate = Estimate::new(
            scales.map(|scale| scale / output_scale),
            zero_points,
            encoder.zero,
            3.0 * to_output,
        );
        // The plain loop of a microcontroller redoes each tie, and has no use for the search.
        let ties = match IS_MICROCONTROLLER {
            true => Ties::Redone,
            false => estimate.simplest_ties(&definition, Q::LEAST..=Q::GREATEST, encoder.zero),
        };
        Ok(Self { definition, estimate, ties, encoder, code: PhantomData })
    }
}

#[derive(Clone, Copy, Debug)]
struct Definition {
    zero_points: [i32; 2],
    to_common_scale: [Multiplier; 2],
    to_output: Multiplier,
}

impl Definition {
    /// The sum, in steps from the output's zero point.
    fn steps(&self, codes: [i32; 2]) -> i32 {
        let term =
            |i: usize| self.to_common_scale[i].apply((codes[i] - self.zero_points[i]) << HEADROOM);
        self.to_output.apply(term(0) + term(1))
    }

    #[inline(always)]
    fn vector_steps<S: Simd>(&self, codes: [Vector<i32, S>; 2]) -> Vector<i32, S> {
        let simd = codes[0].simd();
        let mut sum = simd.splat(0);
        for i in 0..2 {
            let steps = codes[i] - simd.splat(self.zero_points[i]);
            sum += self.to_common_scale[i].splat(simd).shrink(steps << HEADROOM);
        }
        self.to_output.splat(simd).apply_for_codes(sum)
    }
}

/// `a·gains[0] + b·gains[1] + offset` is the level plus ½, in fixed point, to within `margin`.
#[derive(Clone, Copy, Debug)]
struct Estimate {
    gains: [i32; 2],
    offset: i32,
    fraction_bits: u32,
    margin: i32,
    /// The estimate of a sum of 0.
    zero: i32,
}

impl Estimate {
    /// `slack` is how far the definition may be from the real sum, in levels.
    fn new(ratios: [f64; 2], zero_points: [i32; 2], zero_level: i8, slack: f64) -> Self {
        let largest = 255.0 * (ratios[0] + ratios[1]) + 130.0;
        let fraction_bits = (30 - libm::ilogb(largest)).max(1) as u32;
        let one = f64::from(1 << fraction_bits);
        let gains = ratios.map(|ratio| libm::rint(ratio * one) as i32);
        let zero = (2 * i32::from(zero_level) + 1) << (fraction_bits - 1);
        let offset =
            (0..2).fold(zero, |sum, i| sum.wrapping_sub(zero_points[i].wrapping_mul(gains[i])));
        // Each gain is off by up to ½, on up to 255 steps. Ratios too large to estimate at all end
        // with a margin of half a level, which puts every sum next to a tie.
        let margin = (257.0 + slack * one).min(one / 2.0) as i32;
        Self { gains, offset, fraction_bits, margin, zero }
    }

    #[inline(always)]
    fn fraction_mask(&self) -> i32 {
        (1 << self.fraction_bits) - 1
    }

    #[inline(always)]
    fn is_near_tie(&self, estimate: i32) -> bool {
        estimate.wrapping_add(self.margin) & self.fraction_mask() < 2 * self.margin
    }

    /// Tries every pair of codes whose estimate is next to a tie.
    fn simplest_ties(
        &self,
        definition: &Definition,
        codes: RangeInclusive<i32>,
        zero_level: i8,
    ) -> Ties {
        let (mut as_estimated, mut away_from_zero) = (true, true);
        let level = |estimate: i32| (estimate >> self.fraction_bits).clamp(-128, 127);
        let near_tie = |estimate: i32| self.is_near_tie(estimate);
        let from_b: [i32; 256] =
            core::array::from_fn(|i| (codes.start() + i as i32).wrapping_mul(self.gains[1]));
        for a in codes.clone() {
            let from_a = a.wrapping_mul(self.gains[0]).wrapping_add(self.offset);
            let estimates = from_b.iter().map(|from_b| from_a.wrapping_add(*from_b));
            // Without an early exit this vectorizes, and most rows end here.
            if !estimates.clone().fold(false, |any, estimate| any | near_tie(estimate)) {
                continue;
            }
            for (b, estimate) in
                codes.clone().zip(estimates).filter(|&(_, estimate)| near_tie(estimate))
            {
                let want =
                    definition.steps([a, b]).saturating_add(zero_level.into()).clamp(-128, 127);
                let nudge = if estimate > self.zero { self.margin } else { -self.margin };
                as_estimated &= level(estimate) == want;
                away_from_zero &= level(estimate.wrapping_add(nudge)) == want;
            }
            if !as_estimated && !away_from_zero {
                return Ties::Redone;
            }
        }
        if as_estimated { Ties::AsEstimated } else { Ties::AwayFromZero }
    }
}

/// Adds two quantized tensors, bit-exact with LiteRT's reference kernel.
///
/// Each input, less its zero point and shifted left by 20 bits, is brought to twice the larger
/// input scale with [`Multiplier::apply`]. So is their sum to the output's scale, before its zero
/// point and clamp.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn add<Q: Code>(
    cpu: Cpu,
    a: &[Q],
    b: &[Q],
    adder: &Adder<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    let out = must_cast_slice_mut(out);
    match adder.ties {
        // Arm's loop takes the levels from the high halves of the estimates.
        Ties::AsEstimated if adder.estimate.fraction_bits >= 16 && !IS_MICROCONTROLLER => {
            map(cpu, (a, b), Add::<Q, false>(*adder), out)
        }
        _ => map(cpu, (a, b), Add::<Q, true>(*adder), out),
    }
}

#[derive(Clone, Copy)]
struct Add<Q, const MINDS_TIES: bool>(Adder<Q>);

impl<Q: Code, const MINDS_TIES: bool> Elementwise<(&[Q], &[Q])> for Add<Q, MINDS_TIES> {
    type Out = u8;

    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(&self, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let Adder { definition, estimate, encoder, .. } = &self.0;
        for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
            let codes: [i32; 2] = [a.into(), b.into()];
            let sum = codes[0].wrapping_mul(estimate.gains[0]).wrapping_add(estimate.offset);
            let sum = sum.wrapping_add(codes[1].wrapping_mul(estimate.gains[1]));
            let level = if estimate.is_near_tie(sum) {
                rarely();
                definition.steps(codes).saturating_add(encoder.zero.into())
            } else {
                sum >> estimate.fraction_bits
            };
            *out = encoder.encode_one(level);
        }
    }

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let Adder { definition, estimate, ties, encoder, .. } = &self.0;
        let (lanes, margin) = (simd.lanes::<i32>(), simd.splat(estimate.margin));
        let none = simd.splat(Q::default());
        let (wide_a, wide_b) = (load_steps(a, none), load_steps(b, none));
        let mut sums = quarters!(simd, |at| {
            let from_a = wide_a[at / lanes] * simd.splat(estimate.gains[0]);
            from_a
                + simd.splat(estimate.offset)
                + wide_b[at / lanes] * simd.splat(estimate.gains[1])
        });
        if const { is_arm::<S>() && !MINDS_TIES } {
            let [_, low] = sums[0].cast::<i16>().deinterleave(sums[1].cast());
            let [_, high] = sums[2].cast::<i16>().deinterleave(sums[3].cast());
            let shift = estimate.fraction_bits - 16;
            return encoder
                .encode_levels(Vector::narrow([low >> shift, high >> shift]))
                .store(out, 0);
        }
        if MINDS_TIES && *ties == Ties::AwayFromZero {
            for k in 0..4 {
                sums[k] += sums[k]
                    .gt(simd.splat(estimate.zero))
                    .select(margin, simd.splat(-estimate.margin));
            }
        } else if MINDS_TIES {
            let mask = simd.splat(estimate.fraction_mask());
            let [p, q, r, s] = quarters!(simd, |at| (sums[at / lanes] + margin) & mask);
            if p.min(q).min(r.min(s)).lt(margin + margin).any() {
                rarely();
                let levels = quarters!(simd, |at| {
                    definition.vector_steps([simd.load_as(a, at), simd.load_as(b, at)])
                        + simd.splat(encoder.zero.into())
                });
                return encoder.encode(levels).store(out, 0);
            }
        }
        encoder
            .encode(quarters!(simd, |at| sums[at / lanes] >> estimate.fraction_bits))
            .store(out, 0);
    }
}
