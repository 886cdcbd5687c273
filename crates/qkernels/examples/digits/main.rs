//! A small int8 engine: a convolutional network that reads handwritten digits, in integers from
//! its input's codes to its logits.
//!
//! `model.safetensors` has the float weights, each activation's range, 200 images that the network
//! was not trained on, and the logits that LiteRT's reference kernels give for them.
//! `make_model.py` wrote it. The images are from "Optical Recognition of Handwritten Digits" by
//! E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.

use qkernels::activation::{self, Function, Table};
use qkernels::pool::{self, Padding, Windows};
use qkernels::{AccRequantizer, Axis, Cpu, Grid, MulParams, QuantParams, Range, Rounding, linear};
use safetensors::SafeTensors;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Params = QuantParams<i8>;

struct File<'a>(SafeTensors<'a>);

impl File<'_> {
    fn read<T: bytemuck::Pod>(&self, name: &str) -> Result<Vec<T>> {
        let bytes = self.0.tensor(name)?.data();
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    fn params(&self, activation: &str) -> Result<Params> {
        let ends = self.read(&format!("{activation}.range"))?;
        Ok(Params::new(Range::new(ends[0], ends[1])?, Grid::I8)?)
    }
}

/// A fully connected layer, or a convolution once it is given patches.
struct Linear {
    weights: linear::Packed<i8, Vec<u8>>,
    requantizers: Vec<AccRequantizer<i8>>,
}

impl Linear {
    /// Quantizes the layer `name`, with a scale for each output.
    fn new(cpu: Cpu, file: &File, name: &str, input: Params) -> Result<Self> {
        let weight: Vec<f32> = file.read(&format!("{name}.weight"))?;
        let bias: Vec<f32> = file.read(&format!("{name}.bias"))?;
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
        Ok(Self { weights: weights.pack(input, vec![0; weights.packed_bytes()])?, requantizers })
    }

    fn run(&self, cpu: Cpu, x: &[i8]) -> Result<Vec<i8>> {
        let len = x.len() / self.weights.inputs() * self.weights.outputs();
        written(len, |out| linear::matmul(cpu, x, &self.weights, &self.requantizers, out))
    }
}

fn written(
    len: usize,
    write: impl FnOnce(&mut [i8]) -> std::result::Result<(), qkernels::Error>,
) -> Result<Vec<i8>> {
    let mut out = vec![0; len];
    write(&mut out)?;
    Ok(out)
}

/// The 3×3 pixels around each pixel of a square image. Beyond its edge lies the code for 0.
fn patches(x: &[i8], side: usize, params: Params) -> Vec<i8> {
    let channels = x.len() / (side * side);
    let mut patches = vec![params.zero_point() as i8; 9 * x.len()];
    for (index, place) in patches.chunks_mut(channels).enumerate() {
        let (pixel, tap) = (index / 9, index % 9);
        let [row, column] =
            [pixel / side + tap / 3, pixel % side + tap % 3].map(|at| at.wrapping_sub(1));
        if row < side && column < side {
            place.copy_from_slice(&x[(row * side + column) * channels..][..channels]);
        }
    }
    patches
}

/// Everything that is worked out once. Floats play no part after this.
struct Network {
    image: Params,
    first: Linear,
    hard_swish: Table<i8, i8>,
    swished: Params,
    second: Linear,
    sigmoid: Table<i8, i8>,
    gate: MulParams<i8>,
    gated: Params,
    head: Linear,
}

impl Network {
    fn new(cpu: Cpu, file: &File) -> Result<Self> {
        let (image, swished) = (file.params("image")?, file.params("swished")?);
        let (second, gated) = (file.params("second")?, file.params("gated")?);
        let probability = Params::from_scale(1.0 / 256.0, -128)?;
        Ok(Self {
            image,
            first: Linear::new(cpu, file, "first", image)?,
            hard_swish: Table::new(Function::HardSwish, file.params("first")?, swished),
            swished,
            second: Linear::new(cpu, file, "second", swished)?,
            sigmoid: Table::new(Function::Sigmoid, second, probability),
            gate: MulParams::new(probability, second, gated)?,
            gated,
            head: Linear::new(cpu, file, "head", gated)?,
        })
    }

    /// The ten logits of an image of 8×8 pixels from 0 to 1.
    fn run(&self, cpu: Cpu, image: &[f32]) -> Result<Vec<i8>> {
        let halve = |side, channels| {
            Windows::new([1, side, side, channels], [2; 2], [2; 2], Padding::Valid)
        };
        let x = written(64, |out| qkernels::quantize(cpu, image, self.image, out))?;
        let x = self.first.run(cpu, &patches(&x, 8, self.image))?;
        let x = written(x.len(), |out| activation::apply(cpu, &x, &self.hard_swish, out))?;
        let x = written(x.len() / 4, |out| pool::max(cpu, &x, halve(8, 16)?, self.swished, out))?;
        let x = self.second.run(cpu, &patches(&x, 4, self.swished))?;
        let gates = written(x.len(), |out| activation::apply(cpu, &x, &self.sigmoid, out))?;
        let x = written(x.len(), |out| qkernels::mul(cpu, &gates, &x, &self.gate, out))?;
        let x = written(x.len() / 4, |out| pool::average(cpu, &x, halve(4, 24)?, self.gated, out))?;
        self.head.run(cpu, &x)
    }
}

/// How many images are read rightly, and each logit's distance from LiteRT's, in codes.
fn evaluate(cpu: Cpu, images: usize) -> Result<(usize, Vec<u8>)> {
    let file = File(SafeTensors::deserialize(include_bytes!("model.safetensors"))?);
    let network = Network::new(cpu, &file)?;
    let pixels: Vec<f32> =
        file.read::<u8>("pixels")?.iter().map(|&ink| f32::from(ink) / 16.0).collect();
    let (labels, theirs) = (file.read::<u8>("labels")?, file.read::<i8>("litert")?);
    let (mut right, mut distances) = (0, Vec::new());
    for ((image, label), theirs) in
        pixels.chunks(64).zip(labels).zip(theirs.chunks(10)).take(images)
    {
        let logits = network.run(cpu, image)?;
        right += usize::from(logits.iter().max() == Some(&logits[usize::from(label)]));
        distances.extend(logits.iter().zip(theirs).map(|(ours, &theirs)| ours.abs_diff(theirs)));
    }
    Ok((right, distances))
}

fn main() -> Result<()> {
    let (right, distances) = evaluate(Cpu::detect(), 200)?;
    let equal = distances.iter().filter(|&&distance| distance == 0).count();
    let most = distances.iter().max().unwrap_or(&0);
    println!("{right} of 200 digits are right");
    println!("{equal} of {} logits are LiteRT's, and none is over {most} away", distances.len());
    Ok(())
}

/// LiteRT's fully connected kernel rounds once where its convolution, and ours, round twice.
#[test]
fn the_logits_are_within_one_code_of_literts() {
    let images = testkit::cases(200);
    for cpu in testkit::backends() {
        let (right, distances) = evaluate(cpu, images).unwrap();
        assert!(right * 10 >= images * 9 && distances.len() == 10 * images, "{cpu:?}: {right}");
        assert!(distances.iter().all(|&distance| distance <= 1), "{cpu:?}");
    }
}
