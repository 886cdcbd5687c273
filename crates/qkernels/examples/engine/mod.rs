//! What the example networks share: a file of float weights and ranges, and int8 layers made from it.

use qkernels::conv::{self, Geometry, Padding};
use qkernels::{AccRequantizer, Axis, Cpu, Grid, QuantParams, Range, Rounding, linear};
use safetensors::SafeTensors;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
pub(crate) type Params = QuantParams<i8>;

pub(crate) struct File<'a>(SafeTensors<'a>);

impl<'a> File<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self(SafeTensors::deserialize(bytes)?))
    }

    pub(crate) fn read<T: bytemuck::Pod>(&self, name: &str) -> Result<Vec<T>> {
        let bytes = self.0.tensor(name)?.data();
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub(crate) fn params(&self, activation: &str) -> Result<Params> {
        let ends = self.read(&format!("{activation}.range"))?;
        Ok(Params::new(Range::new(ends[0], ends[1])?, Grid::I8)?)
    }
}

/// A square image whose channels come last. A vector is an image of one pixel.
pub(crate) struct Image {
    pub(crate) side: usize,
    pub(crate) codes: Vec<i8>,
}

/// A convolution, or a fully connected layer as one of 1 × 1.
pub(crate) struct Layer {
    size: usize,
    stride: usize,
    weights: linear::Packed<i8, Vec<u8>>,
    requantizers: Vec<AccRequantizer<i8>>,
}

impl Layer {
    /// Quantizes the layer `name`, with a scale for each output. Its weights are `[outputs, inputs]`
    /// or `[outputs, size, size, channels / groups]`, and its stride is 1 unless the file has one.
    pub(crate) fn new(
        cpu: Cpu,
        file: &File,
        name: &str,
        input: Params,
        groups: usize,
    ) -> Result<Self> {
        let size = match *file.0.tensor(&format!("{name}.weight"))?.shape() {
            [_, size, _, _] => size,
            _ => 1,
        };
        let weight: Vec<f32> = file.read(&format!("{name}.weight"))?;
        let bias: Vec<f32> = file.read(&format!("{name}.bias"))?;
        let stride =
            file.read::<u8>(&format!("{name}.stride")).map_or(1, |stride| stride[0].into());
        let (outputs, inputs, output) = (bias.len(), weight.len() / bias.len(), file.params(name)?);
        let (mut rows, mut requantizers) = (Vec::new(), Vec::new());
        for row in weight.chunks(inputs) {
            let peak = row.iter().fold(0f32, |peak, x| peak.max(x.abs()));
            let params = Params::new(Range::new(-peak, peak)?, Grid::I8_SYMMETRIC)?;
            rows.push(params.with_rounding(Rounding::Even));
            requantizers.push(AccRequantizer::fixed(input.scale(), params.scale(), output)?);
        }
        let scales: Vec<f32> = rows.iter().map(|row| row.scale()).collect();
        let (mut codes, mut sums) = (vec![0; weight.len()], vec![0; outputs]);
        qkernels::quantize_per_axis(
            cpu,
            &weight,
            Axis::new(1, outputs, inputs)?,
            &rows,
            &mut codes,
        )?;
        linear::quantize_bias(&bias, input.scale(), &scales, &mut sums)?;
        let weights = linear::Weights::output_major(&codes, outputs, inputs)?.with_bias(&sums)?;
        let weights = weights.for_convolution([size; 2], groups)?;
        Ok(Self {
            size,
            stride,
            weights: weights.pack(input, vec![0; weights.packed_bytes()])?,
            requantizers,
        })
    }

    /// Pads the image by half a window, as PyTorch models do.
    pub(crate) fn run(&self, cpu: Cpu, x: &Image) -> Result<Image> {
        let shape = [1, x.side, x.side, x.codes.len() / (x.side * x.side)];
        let padding = Padding::Explicit([self.size / 2; 4]);
        let geometry = Geometry::new(shape, [self.size; 2], [self.stride; 2], padding)?;
        let shape = geometry.output_shape(self.weights.outputs());
        let codes = written(shape.iter().product(), |out| {
            conv::convolve(cpu, &x.codes, &geometry, &self.weights, &self.requantizers, out)
        })?;
        Ok(Image { side: shape[1], codes })
    }
}

pub(crate) fn written(
    len: usize,
    write: impl FnOnce(&mut [i8]) -> std::result::Result<(), qkernels::Error>,
) -> Result<Vec<i8>> {
    let mut out = vec![0; len];
    write(&mut out)?;
    Ok(out)
}
