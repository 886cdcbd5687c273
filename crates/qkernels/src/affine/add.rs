//! The sum of two quantized tensors.

use core::marker::PhantomData;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Code, Error, Multiplier, QuantParams,
    elementwise::{Elementwise, map, quarters},
    encode::{Encoder, ONE_LEVEL, levels_unless_near_tie},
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
    terms: [Term; 2],
    to_output: Multiplier,
    /// With the terms' gains, a float estimate that settles all but near ties.
    offset: f32,
    margin: i32,
    encoder: Encoder,
    code: PhantomData<Q>,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    zero_point: i32,
    to_common_scale: Multiplier,
    gain: f32,
}

impl<Q: Code> Adder<Q> {
    /// Prepares to add codes of `a` and `b`, giving codes of `output`.
    ///
    /// # Errors
    /// [`Error::Multiplier`] if the larger input scale is 2⁴⁹ times the output's, or more.
    pub fn new(
        a: QuantParams<Q>,
        b: QuantParams<Q>,
        output: QuantParams<Q>,
    ) -> Result<Self, Error> {
        let (one_level, output_scale) = (f64::from(ONE_LEVEL), f64::from(output.scale()));
        let common_scale = 2.0 * f64::from(a.scale().max(b.scale()));
        let to_output = common_scale / (f64::from(1 << HEADROOM) * output_scale);
        let gain = |input: QuantParams<Q>| f64::from(input.scale()) / output_scale * one_level;
        let term = |input: QuantParams<Q>| {
            let to_common_scale = Multiplier::new(f64::from(input.scale()) / common_scale)?;
            Ok(Term { zero_point: input.zero_point(), to_common_scale, gain: gain(input) as f32 })
        };

        // The exact method strays from the real sum by under 3 of its own units. The estimate
        // rounds five quantities as large as the terms, and three as large as the levels.
        let largest_terms = f64::from(Q::GREATEST.max(-Q::LEAST)) * (gain(a) + gain(b));
        let float_error = 5.0 * largest_terms / f64::from(1 << 24) + 4.0;
        let margin = libm::ceil(3.0 * to_output * one_level + float_error).min(one_level / 2.0);

        let encoder = Encoder::new(output);
        let zero_points = f64::from(a.zero_point()) * gain(a) + f64::from(b.zero_point()) * gain(b);
        Ok(Self {
            terms: [term(a)?, term(b)?],
            to_output: Multiplier::new(to_output)?,
            offset: ((f64::from(encoder.zero) + 0.5) * one_level + margin - zero_points) as f32,
            margin: margin as i32,
            encoder,
            code: PhantomData,
        })
    }

    /// The levels by their definition.
    #[inline(always)]
    fn exact<S: Simd>(&self, codes: [Vector<i32, S>; 2]) -> Vector<i32, S> {
        let simd = codes[0].simd();
        let mut sum = simd.splat(0);
        for i in 0..2 {
            let steps = codes[i] - simd.splat(self.terms[i].zero_point);
            sum += self.terms[i].to_common_scale.splat(simd).shrink(steps << HEADROOM);
        }
        self.to_output.splat(simd).apply_for_codes(sum) + simd.splat(self.encoder.zero.into())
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
    map(cpu, (a, b), *adder, must_cast_slice_mut(out))
}

impl<Q: Code> Elementwise<(&[Q], &[Q])> for Adder<Q> {
    type Out = u8;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, (a, b): (&[Q], &[Q]), out: &mut [u8]) {
        let codes = quarters!(simd, |at| [simd.load_as::<i32, Q>(a, at), simd.load_as(b, at)]);
        let lanes = simd.lanes::<i32>();
        let estimates = quarters!(simd, |at| {
            let [a, b] = codes[at / lanes];
            let from_a =
                a.round_to_f32().mul_add(simd.splat(self.terms[0].gain), simd.splat(self.offset));
            b.round_to_f32().mul_add(simd.splat(self.terms[1].gain), from_a)
        });
        let levels = match levels_unless_near_tie(estimates, self.margin) {
            Some(levels) => levels,
            None => quarters!(simd, |at| self.exact(codes[at / lanes])),
        };
        self.encoder.encode(levels).store(out, 0);
    }
}
