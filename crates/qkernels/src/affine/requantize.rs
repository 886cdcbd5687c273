//! 8-bit codes to 8-bit codes of another scale.

use core::array;

use bytemuck::{must_cast_slice, must_cast_slice_mut};
use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Code, Error, Multiplier, QuantParams,
    activation::{self, Table},
    elementwise::{Elementwise, has_byte_shuffle, map},
    target::IS_MICROCONTROLLER,
};

/// Prepared tables for [`requantize`].
///
/// ```
/// use qkernels::{Cpu, QuantParams, Requantizer, requantize};
///
/// let (from, to) = (QuantParams::<i8>::from_scale(0.1, 0)?, QuantParams::<u8>::from_scale(0.2, 128)?);
/// let mut codes = [0; 3];
/// requantize(Cpu::detect(), &[-100, 0, 50], &Requantizer::new(from, to)?, &mut codes)?;
/// assert_eq!(codes, [78, 128, 153]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Requantizer<I, O> {
    table: Table<I, O>,
    line: Line,
}

impl<I: Code, O: Code> Requantizer<I, O> {
    /// Prepares to turn codes of `input` into codes of `output`.
    ///
    /// # Errors
    /// [`Error::Multiplier`] if the input scale is 2³⁰ times the output's, or more.
    pub fn new(input: QuantParams<I>, output: QuantParams<O>) -> Result<Self, Error> {
        let multiplier = Multiplier::new(f64::from(input.scale()) / f64::from(output.scale()))?;
        let table = Table::from_codes(|code: I| {
            output.code(multiplier.apply(code.into() - input.zero_point()))
        });
        let line = Line::new(
            table.as_bytes(),
            multiplier,
            input.zero_point() as u8,
            I::FLIP,
            output.zero_point(),
        );
        Ok(Self { table, line })
    }
}

/// Rescales each code, bit-exact with LiteRT's reference kernel: [`Multiplier::apply`] with the
/// ratio of the scales on the code less its zero point, then the output's zero point and clamp.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn requantize<I: Code, O: Code>(
    cpu: Cpu,
    x: &[I],
    requantizer: &Requantizer<I, O>,
    out: &mut [O],
) -> Result<(), Error> {
    // NEON looks 64 entries up at a time, and a microcontroller one.
    if const { cfg!(target_arch = "aarch64") || IS_MICROCONTROLLER } {
        return activation::apply(cpu, x, &requantizer.table, out);
    }
    let op = Requantize { table: *requantizer.table.as_bytes(), line: requantizer.line };
    map(cpu, must_cast_slice(x), op, must_cast_slice_mut(out))
}

/// The table as five byte shuffles in place of sixteen.
///
/// Between its saturated ends the table is ⌊steps·m + c⌋, with one c on each side of the zero
/// point. With steps = 16·high + low, that is one integer for `high`, one for `low`, and a carry
/// when their fractions reach 1. Ranking the 16 fractions makes the carry a byte comparison.
#[derive(Clone, Copy, Debug)]
struct Line {
    zero_point: u8,
    flip: u8,
    high_whole: [u8; 16],
    /// The greatest rank that does not carry, as an `i8`.
    high_carry: [u8; 16],
    low_whole: [u8; 16],
    low_rank: [u8; 16],
    /// Steps wrap, so the lowest 16 codes may share a `high` with the highest. This XOR mends
    /// them, from [`LAST_PATCHED`] down.
    patch: [u8; 16],
    /// The input levels at which the table stops being constant, and its values beyond them.
    /// `None` if the line is right without them, as when no output saturates.
    ends: Option<[(i8, u8); 2]>,
}

const LAST_PATCHED: i8 = i8::MIN + 15;

impl Line {
    fn new(
        table: &[u8; 256],
        multiplier: Multiplier,
        zero_point: u8,
        flip: u8,
        output_zero: i32,
    ) -> Self {
        let (mantissa, bits) = (i64::from(multiplier.mantissa()), multiplier.fraction_bits());
        let fraction = |product: i64| product & ((1 << bits) - 1);
        let low_product: [i64; 16] = array::from_fn(|low| low as i64 * mantissa);
        let high_product: [i64; 16] = array::from_fn(|high| {
            let negative = 16 * high > usize::from(zero_point ^ flip ^ 0x7f);
            (16 * high as i64 - 256 * i64::from(negative)) * mantissa
                + multiplier.rounding(negative)
        });
        let rank = |of: i64| low_product.iter().filter(|&&low| fraction(low) < of).count() as u8;
        let high_whole =
            high_product.map(|product| ((product >> bits) + i64::from(output_zero)) as u8);
        let high_carry =
            high_product.map(|product| rank((1 << bits) - fraction(product)).wrapping_sub(1));
        let low_whole = low_product.map(|product| (product >> bits) as u8);
        let low_rank = low_product.map(|product| rank(fraction(product)));

        let wanted = |level: i8| table[usize::from(level as u8 ^ flip)];
        let error = |level: i8| {
            let steps = usize::from((level as u8 ^ flip).wrapping_sub(zero_point));
            let (high, low) = (steps / 16, steps % 16);
            let carry = u8::from(low_rank[low] as i8 > high_carry[high] as i8);
            wanted(level) ^ high_whole[high].wrapping_add(low_whole[low]).wrapping_add(carry)
        };
        let patch = array::from_fn(|index| error(LAST_PATCHED - index as i8));
        let (least, greatest) = (wanted(i8::MIN), wanted(i8::MAX));
        let bottom = (i8::MIN..=i8::MAX).rfind(|&level| wanted(level) == least).unwrap_or(i8::MIN);
        let top = (i8::MIN..=i8::MAX).find(|&level| wanted(level) == greatest).unwrap_or(i8::MAX);
        let strays = (LAST_PATCHED + 1..=i8::MAX).any(|level| error(level) != 0);
        let ends = strays.then_some([(bottom, least), (top, greatest)]);
        Self { zero_point, flip, high_whole, high_carry, low_whole, low_rank, patch, ends }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, codes: Vector<u8, S>) -> Vector<u8, S> {
        let simd = codes.simd();
        let steps = codes - simd.splat(self.zero_point);
        let (high, low) = (steps >> 4, steps & simd.splat(15));
        let carry = low.lookup(self.low_rank).cast::<i8>().gt(high.lookup(self.high_carry).cast());
        let carry = carry.cast().select(simd.splat(1), simd.splat(0));
        let line = high.lookup(self.high_whole) + low.lookup(self.low_whole) + carry;

        let levels = (codes ^ simd.splat(self.flip)).cast::<i8>();
        let line =
            line ^ simd.splat(LAST_PATCHED).saturating_sub(levels).cast::<u8>().lookup(self.patch);
        let Some([(bottom, least), (top, greatest)]) = self.ends else { return line };
        let line = levels.gt(simd.splat(bottom)).cast().select(line, simd.splat(least));
        levels.lt(simd.splat(top)).cast().select(line, simd.splat(greatest))
    }
}

#[derive(Clone, Copy)]
struct Requantize {
    /// By value, so that it can stay in registers.
    table: [u8; 256],
    line: Line,
}

impl Elementwise<&[u8]> for Requantize {
    type Out = u8;

    const STREAMS: bool = true;
    const WANTS_LOOKUP: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[u8], out: &mut [u8]) {
        if const { S::HAS_LOOKUP } {
            simd.load(x, 0).lookup_256(&self.table).store(out, 0);
        } else if const { has_byte_shuffle::<S>() } {
            self.line.apply(simd.load(x, 0)).store(out, 0);
        } else {
            for (out, &code) in out.iter_mut().zip(x) {
                *out = self.table[usize::from(code)];
            }
        }
    }
}
