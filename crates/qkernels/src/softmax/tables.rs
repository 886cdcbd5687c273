//! The two forms of softmax on 8-bit codes.

use core::{array, marker::PhantomData};

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Backend, Cpu, MAX_VECTOR_BYTES, Simd, Vector};

use super::{exp::Exp, float::check_beta, form::Form, rows::each_row};
use crate::{
    Code, Error, QuantParams,
    elementwise::quarters,
    encode::Encoder,
    error::{check_len, check_scale},
    multiplier::Multipliers,
    rescale::{FAR, Rescale, round_near},
    target::IS_MICROCONTROLLER,
};

/// Prepared parameters for [`float_table`], which gives codes of type `O`.
#[derive(Clone, Debug)]
pub struct FloatTable<O>(Table<false>, PhantomData<O>);

/// Prepared parameters for [`integer_table`], which gives codes of type `O`.
#[derive(Clone, Debug)]
pub struct IntegerTable<O>(Table<true>, PhantomData<O>);

impl<O: Code> FloatTable<O> {
    /// Tabulates `E[δ] = exp(−input_scale·beta·δ)` in `f32`, for the distances δ of a code from its
    /// row's maximum. The input's zero point cancels.
    ///
    /// `output` usually has a scale of 1/256 and the type's least value as its zero point, so that
    /// a probability of 1 saturates to 255/256.
    ///
    /// # Errors
    /// [`Error::Scale`], [`Error::Beta`] or [`Error::SoftmaxScale`].
    pub fn new(input_scale: f32, beta: f32, output: QuantParams<O>) -> Result<Self, Error> {
        Ok(Self(Table::new(input_scale, beta, output)?, PhantomData))
    }
}

impl<O: Code> IntegerTable<O> {
    /// Tabulates `U[δ] = ⌊65535·E[δ] + ½⌋`, with the `E` of [`FloatTable::new`].
    ///
    /// # Errors
    /// [`Error::Scale`], [`Error::Beta`] or [`Error::SoftmaxScale`].
    pub fn new(input_scale: f32, beta: f32, output: QuantParams<O>) -> Result<Self, Error> {
        Ok(Self(Table::new(input_scale, beta, output)?, PhantomData))
    }
}

macro_rules! in_flash {
    ($($table:ident),*) => {$(
        impl<O: Code> $table<O> {
            /// Its form for [`from_bytes`](Self::from_bytes), which may change with any release.
            pub fn to_bytes(&self) -> impl AsRef<[u8]> + use<O> {
                self.0.to_bytes()
            }

            /// A table that a host has made. In a `static`, it stays in a device's flash, as
            /// [`AccRequantizer::from_bytes`](crate::AccRequantizer::from_bytes) shows.
            ///
            /// # Errors
            /// [`Error::PackedForm`] unless the bytes are those of such a table.
            pub const fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
                match Table::from_bytes(bytes, O::FLIP) {
                    Ok(table) => Ok(Self(table, PhantomData)),
                    Err(error) => Err(error),
                }
            }
        }
    )*};
}

in_flash!(FloatTable, IntegerTable);

/// Softmax of each row of codes, to within 1 of `clamp(round(E[δ] / (ΣE·scale)) + zero_point)` at
/// any row length. Back ends may differ by that 1.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::EmptyAxis`] if `row_len` is 0;
/// [`Error::PartialRow`].
#[inline]
pub fn float_table<I: Code, O: Code>(
    cpu: Cpu,
    x: &[I],
    row_len: usize,
    table: &FloatTable<O>,
    out: &mut [O],
) -> Result<(), Error> {
    check_len(x.len(), out.len())?;
    each_row(cpu, x, row_len, table.0.form::<I>(), must_cast_slice_mut(out))
}

/// Softmax of each row of codes, with the same bits on every back end: each `U[δ]` goes through
/// [`Multiplier::apply`](crate::Multiplier::apply) with `1 / (ΣU·scale)`, taken in `f32` from the
/// exact sum, then the zero point and clamp.
///
/// Terms below 1/131070 of the largest vanish from the sum, so a long row with one dominant element
/// comes out too confident. [`float_table`] has no such fault.
///
/// # Errors
/// As for [`float_table`].
#[inline]
pub fn integer_table<I: Code, O: Code>(
    cpu: Cpu,
    x: &[I],
    row_len: usize,
    table: &IntegerTable<O>,
    out: &mut [O],
) -> Result<(), Error> {
    check_len(x.len(), out.len())?;
    each_row(cpu, x, row_len, table.0.form::<I>(), must_cast_slice_mut(out))
}

#[derive(Clone, Debug)]
struct Table<const INTEGER: bool> {
    /// By distance from the maximum. The integer form's are exact in `f32`.
    weights: [f32; 256],
    exp: Exp<3>,
    output_scale: f32,
    encoder: Encoder,
}

const LEAST_OUTPUT_SCALE: f32 = 1.0 / 4_294_967_296.0;

/// The weights, the constants of the exponential and the output scale as `f32`, then the encoder.
const TABLE_WORDS: usize = 256 + Exp::<3>::WORDS + 2;

impl<const INTEGER: bool> Table<INTEGER> {
    fn new<O: Code>(input_scale: f32, beta: f32, output: QuantParams<O>) -> Result<Self, Error> {
        check_scale(input_scale).and(check_beta(beta))?;
        let (rate, output_scale) = (input_scale * beta, output.scale());
        if rate.is_infinite() {
            return Err(Error::Beta(beta));
        }
        if output_scale < LEAST_OUTPUT_SCALE {
            return Err(Error::SoftmaxScale(output_scale));
        }
        let weights = array::from_fn(|distance| {
            let weight = libm::exp(f64::from(-(rate * distance as f32))) as f32;
            if INTEGER { libm::floor(f64::from(weight * 65535.0) + 0.5) as f32 } else { weight }
        });
        // Beyond these rates the weights are all 1, or all 0 after the first.
        let exp = Exp::coarse(rate.clamp(1e-9, 1e3));
        Ok(Self { weights, exp, output_scale, encoder: Encoder::new(output) })
    }

    fn to_bytes(&self) -> [u8; 4 * TABLE_WORDS] {
        let Encoder { zero, least, greatest, flip } = self.encoder;
        let floats = self.weights.into_iter().chain(self.exp.to_words()).chain([self.output_scale]);
        let last = [zero as u8, least as u8, greatest as u8, flip | u8::from(INTEGER)];
        let mut bytes = [0; _];
        for (place, word) in
            bytes.as_chunks_mut().0.iter_mut().zip(floats.map(f32::to_le_bytes).chain([last]))
        {
            *place = word;
        }
        bytes
    }

    const fn from_bytes(bytes: &[u8], flip: u8) -> Result<Self, Error> {
        if bytes.len() != 4 * TABLE_WORDS {
            return Err(Error::PackedForm);
        }
        let (words, mut weights, mut index) = (bytes.as_chunks::<4>().0, [0.0; 256], 0);
        let (mut exp, greatest_weight) = ([0.0; _], if INTEGER { 65535.0 } else { 1.0 });
        let mut is_valid = f32::from_le_bytes(words[0]) == greatest_weight;
        while index < weights.len() + exp.len() {
            let word = f32::from_le_bytes(words[index]);
            if index < weights.len() {
                is_valid &= word >= 0.0 && word <= greatest_weight;
                weights[index] = word;
            } else {
                exp[index - weights.len()] = word;
            }
            index += 1;
        }
        let (output_scale, [zero, least, greatest, kind]) =
            (f32::from_le_bytes(words[index]), words[index + 1]);
        if !(is_valid && output_scale >= LEAST_OUTPUT_SCALE && kind == flip | INTEGER as u8) {
            return Err(Error::PackedForm);
        }
        let encoder =
            Encoder { zero: zero as i8, least: least as i8, greatest: greatest as i8, flip };
        Ok(Self { weights, exp: Exp::from_words(exp), output_scale, encoder })
    }

    #[inline]
    fn form<I: Code>(&self) -> TableForm<'_, INTEGER> {
        let Self { ref weights, exp, output_scale, encoder } = *self;
        // Weights within 2^±90 leave room for their sum, and for the smallest output scale.
        let centre = (weights[128] > 1e-27).then_some((I::LEAST + 128) as f32);
        TableForm { weights, exp, centre, output_scale, encoder }
    }
}

/// A [`Table`] with its constants by value, so that they stay in registers.
#[derive(Clone, Copy)]
pub(super) struct TableForm<'a, const INTEGER: bool> {
    pub(super) weights: &'a [f32; 256],
    exp: Exp<3>,
    centre: Option<f32>,
    pub(super) output_scale: f32,
    pub(super) encoder: Encoder,
}

impl<const INTEGER: bool> TableForm<'_, INTEGER> {
    /// Whether to look weights up. On vectors, computing the float ones is faster.
    #[inline(always)]
    const fn looks_up<S: Simd>() -> bool {
        INTEGER || matches!(S::BACKEND, Backend::Scalar)
    }

    /// The byte of the code for one weight.
    #[inline(always)]
    pub(super) fn code(self, weight: f32, factor: f32) -> u8 {
        let encoder = self.encoder;
        if INTEGER {
            // As in `multipliers`.
            let bits = factor.to_bits() as i32;
            let (factor, exponent) =
                ((bits & 0x7f_ffff | 0x80_0000) << 7, ((bits >> 23) - 126).clamp(-31, 30));
            Rescale { factor, exponent, is_fixed: true, encoder }.apply(weight as i32)
        } else {
            encoder.encode_one(round_near((weight * factor).min(FAR)) + i32::from(encoder.zero))
        }
    }

    /// The bytes of the codes for these weights.
    #[inline(always)]
    pub(super) fn codes<S: Simd>(
        self,
        weights: [Vector<f32, S>; 4],
        factors: [Vector<f32, S>; 4],
    ) -> Vector<u8, S> {
        let (simd, lanes) = (weights[0].simd(), weights[0].simd().lanes::<f32>());
        self.encoder.encode(quarters!(simd, |at| {
            let (weight, factor) = (weights[at / lanes], factors[at / lanes]);
            if INTEGER {
                multipliers(factor).apply_for_codes(weight.round_to_i32())
                    + simd.splat(self.encoder.zero.into())
            } else {
                weight
                    .mul_add(factor, simd.splat(self.encoder.zero.into()))
                    .min(simd.splat(256.0))
                    .round_to_i32()
            }
        }))
    }
}

/// `Multiplier::new` of each lane, which a float's 24 bits make exact.
#[inline(always)]
fn multipliers<S: Simd>(real: Vector<f32, S>) -> Multipliers<S> {
    let (simd, bits) = (real.simd(), real.cast::<i32>());
    let mantissa = (bits & simd.splat(0x7f_ffff) | simd.splat(0x80_0000)) << 7;
    // Raising a smaller exponent changes nothing: a 16-bit weight still comes out as 0.
    Multipliers { mantissa, exponent: ((bits >> 23) - simd.splat(126)).max(simd.splat(-31)) }
}

impl<const INTEGER: bool> Form for TableForm<'_, INTEGER> {
    type Out = u8;

    /// No more than 256, or a sum of integer weights would not be exact in `f32`.
    const SHORT_ROW: usize = if IS_MICROCONTROLLER { 0 } else { 256 };

    #[inline(always)]
    fn weigh<S: Simd>(self, offset: Vector<f32, S>) -> Vector<f32, S> {
        if const { !Self::looks_up::<S>() } {
            return self.exp.apply(offset);
        }
        let simd = offset.simd();
        let (mut distances, mut weights) = ([0; MAX_VECTOR_BYTES / 4], [0.0; MAX_VECTOR_BYTES / 4]);
        // The difference's low byte is the distance.
        (simd.splat(8_388_608.0) - offset).cast::<u32>().store(&mut distances, 0);
        for lane in 0..simd.lanes::<f32>() {
            weights[lane] = self.weights[distances[lane] as usize % 256];
        }
        simd.load(&weights, 0)
    }

    #[inline(always)]
    fn centre<S: Simd>(self) -> Option<f32> {
        if const { Self::looks_up::<S>() } { None } else { self.centre }
    }

    #[inline(always)]
    fn factor<S: Simd>(self, sum: Vector<f32, S>) -> Vector<f32, S> {
        sum.simd().splat(1.0) / (sum * sum.simd().splat(self.output_scale))
    }

    #[inline(always)]
    fn write<S: Simd>(
        self,
        weights: [Vector<f32, S>; 4],
        factors: [Vector<f32, S>; 4],
        out: &mut [u8],
    ) {
        self.codes(weights, factors).store(out, 0);
    }
}
