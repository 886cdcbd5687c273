//! Prepared calls on seeded data. `xnnpack.c` and `web.mjs` make the same data for the peers.

use alloc::{boxed::Box, vec, vec::Vec};

use bytemuck::Pod;
use qkernels::{
    AccRequantizer, Adder, Axis, Cpu, Error, QuantParams, Requantizer, Rounding, conv,
    linear::{self, Packed, Weights},
    reduce, softmax,
};

/// A call with its inputs and its output in place.
pub trait Call {
    /// Makes the call.
    fn run(&mut self) -> Result<(), Error>;

    /// The bytes of its results.
    fn output(&self) -> &[u8];
}

struct Writing<T, F> {
    out: Vec<T>,
    write: F,
}

impl<T: Pod, F: Fn(&mut [T]) -> Result<(), Error>> Call for Writing<T, F> {
    fn run(&mut self) -> Result<(), Error> {
        (self.write)(&mut self.out)
    }

    fn output(&self) -> &[u8] {
        bytemuck::cast_slice(&self.out)
    }
}

/// A call, or why it could not be prepared.
pub type Prepared = Result<Box<dyn Call>, Error>;

fn writing<T: Pod>(
    len: usize,
    write: impl Fn(&mut [T]) -> Result<(), Error> + 'static,
) -> Prepared {
    Ok(Box::new(Writing { out: vec![T::zeroed(); len], write }))
}

/// A linear congruential generator. Each step starts one anew.
#[derive(Debug)]
pub struct Data(u32);

impl Data {
    /// The start of the sequence.
    pub const START: Self = Self(1);

    fn next(&mut self) -> i32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.0 as i32
    }

    /// Codes from −127 to 127, as XNNPACK's weights must be.
    pub fn codes(&mut self, len: usize) -> Vec<i8> {
        (0..len).map(|_| (self.next() >> 24).max(-127) as i8).collect()
    }

    /// Floats from −4 to 4.
    fn floats(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| (self.next() >> 8) as f32 / 2_097_152.0).collect()
    }
}

/// The meanings of the first input, the second and the output.
pub fn params() -> Result<[QuantParams<i8>; 3], Error> {
    let of = QuantParams::from_scale;
    Ok([of(0.0237, 3)?, of(0.0311, -5)?, of(0.0413, 7)?])
}

/// Floats to codes.
pub fn quantize(len: usize) -> Prepared {
    let (x, [.., output]) = ({ Data::START }.floats(len), params()?);
    let output = output.with_rounding(Rounding::Even);
    writing(len, move |out| qkernels::quantize(Cpu::detect(), &x, output, out))
}

/// Codes to floats.
pub fn dequantize(len: usize) -> Prepared {
    let (x, [input, ..]) = ({ Data::START }.codes(len), params()?);
    writing(len, move |out| qkernels::dequantize(Cpu::detect(), &x, input, out))
}

/// Codes to codes of another scale.
pub fn requantize(len: usize) -> Prepared {
    let (x, [input, _, output]) = ({ Data::START }.codes(len), params()?);
    let requantizer = Requantizer::new(input, output)?;
    writing(len, move |out| qkernels::requantize(Cpu::detect(), &x, &requantizer, out))
}

/// The sum of two tensors.
pub fn add(len: usize) -> Prepared {
    let (mut data, [of_a, of_b, output]) = (Data::START, params()?);
    let (a, b, adder) = (data.codes(len), data.codes(len), Adder::new(of_a, of_b, output)?);
    writing(len, move |out| qkernels::add(Cpu::detect(), &a, &b, &adder, out))
}

/// The mean of each channel.
pub fn mean(pixels: usize, channels: usize) -> Prepared {
    let (x, [input, _, output]) = ({ Data::START }.codes(pixels * channels), params()?);
    let axis = Axis::new(1, pixels, channels)?;
    writing(channels, move |out| reduce::mean_rescaled(Cpu::detect(), &x, axis, input, output, out))
}

/// The softmax of each row, on `u8`, the only 8-bit type for which XNNPACK has one.
pub fn softmax(rows: usize, len: usize) -> Prepared {
    let x: Vec<u8> = { Data::START }.codes(rows * len).into_iter().map(|code| code as u8).collect();
    let table = softmax::FloatTable::<u8>::new(0.1, 1.0, QuantParams::from_scale(1.0 / 256.0, 0)?)?;
    writing(x.len(), move |out| softmax::float_table(Cpu::detect(), &x, len, &table, out))
}

/// [`AccRequantizer::fixed`] or [`AccRequantizer::float`].
pub type Method = fn(f32, f32, QuantParams<i8>) -> Result<AccRequantizer<i8>, Error>;

/// Packed weights with a bias, and a scale for each output.
#[derive(Debug)]
pub struct Layer {
    /// The weights.
    pub packed: Packed<i8, Vec<u8>>,
    /// One for each output.
    pub requantizers: Vec<AccRequantizer<i8>>,
}

impl Layer {
    /// Windows of `size` × `size`, with `inputs` weights for each output.
    pub fn new(
        data: &mut Data,
        [outputs, inputs]: [usize; 2],
        [size, groups]: [usize; 2],
        method: Method,
    ) -> Result<Self, Error> {
        let (codes, [input, _, output]) = (data.codes(outputs * inputs), params()?);
        let bias: Vec<i32> = data.codes(outputs).iter().map(|&code| 16 * i32::from(code)).collect();
        let weights = Weights::output_major(&codes, outputs, inputs)?.with_bias(&bias)?;
        let weights = weights.for_convolution([size; 2], groups)?;
        // These scales spread the results over the codes.
        let scale = |output: usize| (256 + output % 256) as f32 / (32768 * inputs.isqrt()) as f32;
        let requantizers = (0..outputs).map(|index| method(input.scale(), scale(index), output));
        Ok(Self {
            packed: weights.pack(input, vec![0; weights.packed_bytes()])?,
            requantizers: requantizers.collect::<Result<_, _>>()?,
        })
    }
}

/// A fully connected layer.
pub fn matmul([rows, inputs, outputs]: [usize; 3], method: Method) -> Prepared {
    let mut data = Data::START;
    let x = data.codes(rows * inputs);
    let Layer { packed, requantizers } = Layer::new(&mut data, [outputs, inputs], [1, 1], method)?;
    writing(rows * outputs, move |out| {
        linear::matmul(Cpu::detect(), &x, &packed, &requantizers, out)
    })
}

/// A convolution of a square image, padded by half a window on each side.
pub fn convolve(
    [side, channels, outputs, size, stride, groups]: [usize; 6],
    method: Method,
) -> Prepared {
    let mut data = Data::START;
    let x = data.codes(side * side * channels);
    let Layer { packed, requantizers } =
        Layer::new(&mut data, [outputs, size * size * channels / groups], [size, groups], method)?;
    let padding = conv::Padding::Explicit([size / 2; 4]);
    let geometry = conv::Geometry::new([1, side, side, channels], [size; 2], [stride; 2], padding)?;
    writing(geometry.output_shape(outputs).iter().product(), move |out| {
        conv::convolve(Cpu::detect(), &x, &geometry, &packed, &requantizers, out)
    })
}
