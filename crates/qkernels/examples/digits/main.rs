//! A small int8 engine: a convolutional network that reads handwritten digits, in integers from
//! its input's codes to its logits.
//!
//! `model.safetensors` has the float weights, each activation's range, 200 images that the network
//! was not trained on, and the logits that LiteRT's reference kernels give for them.
//! `models/make_digits.py` wrote it. The images are from "Optical Recognition of Handwritten Digits" by
//! E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.

#[path = "../engine/mod.rs"]
mod engine;

use engine::{File, Image, Layer, Params, Result, written};
use qkernels::activation::{self, Function, Table};
use qkernels::pool::{self, Padding, Windows};
use qkernels::{Cpu, MulParams};

/// Everything that is worked out once. Floats play no part after this.
struct Network {
    image: Params,
    first: Layer,
    hard_swish: Table<i8, i8>,
    swished: Params,
    second: Layer,
    sigmoid: Table<i8, i8>,
    gate: MulParams<i8>,
    gated: Params,
    head: Layer,
}

impl Network {
    fn new(cpu: Cpu, file: &File) -> Result<Self> {
        let (image, swished) = (file.params("image")?, file.params("swished")?);
        let (second, gated) = (file.params("second")?, file.params("gated")?);
        let probability = Params::from_scale(1.0 / 256.0, -128)?;
        Ok(Self {
            image,
            first: Layer::new(cpu, file, "first", image, 1)?,
            hard_swish: Table::new(Function::HardSwish, file.params("first")?, swished),
            swished,
            second: Layer::new(cpu, file, "second", swished, 1)?,
            sigmoid: Table::new(Function::Sigmoid, second, probability),
            gate: MulParams::new(probability, second, gated)?,
            gated,
            head: Layer::new(cpu, file, "head", gated, 1)?,
        })
    }

    /// The ten logits of an image of 8×8 pixels from 0 to 1.
    fn run(&self, cpu: Cpu, image: &[f32]) -> Result<Vec<i8>> {
        let halve = |side, channels| {
            Windows::new([1, side, side, channels], [2; 2], [2; 2], Padding::Valid)
        };
        let x = written(64, |out| qkernels::quantize(cpu, image, self.image, out))?;
        let x = self.first.run(cpu, &Image { side: 8, codes: x })?.codes;
        let x = written(x.len(), |out| activation::apply(cpu, &x, &self.hard_swish, out))?;
        let x = written(x.len() / 4, |out| pool::max(cpu, &x, halve(8, 16)?, self.swished, out))?;
        let x = self.second.run(cpu, &Image { side: 4, codes: x })?.codes;
        let gates = written(x.len(), |out| activation::apply(cpu, &x, &self.sigmoid, out))?;
        let x = written(x.len(), |out| qkernels::mul(cpu, &gates, &x, &self.gate, out))?;
        let x = written(x.len() / 4, |out| pool::average(cpu, &x, halve(4, 24)?, self.gated, out))?;
        Ok(self.head.run(cpu, &Image { side: 1, codes: x })?.codes)
    }
}

/// How many images are read rightly, and each logit's distance from LiteRT's, in codes.
fn evaluate(cpu: Cpu, images: usize) -> Result<(usize, Vec<u8>)> {
    let file = File::new(include_bytes!("model.safetensors"))?;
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
