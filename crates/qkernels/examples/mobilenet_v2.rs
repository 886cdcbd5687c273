//! MobileNetV2 in int8, from the codes of a photo to its logits, with these kernels alone.
//!
//! ```sh
//! python crates/qkernels/examples/models/make_mobilenet_v2.py mobilenet_v2.safetensors
//! cargo run --release -p qkernels --example mobilenet_v2 mobilenet_v2.safetensors
//! ```
//!
//! The file has the float weights of timm's model, each activation's range, some photos, and the
//! logits that LiteRT's reference kernels give for them. A ReLU6 is only the range of its layer.

mod engine;

use std::{env, fs, time::Instant};

use engine::{File, Image, Layer, Params, Result, written};
use qkernels::{Adder, Axis, Cpu, reduce};

const SIDE: usize = 224;
const BLOCKS: usize = 17;
const CLASSES: usize = 1000;

/// An inverted residual block: it widens, filters each channel, and narrows.
struct Block {
    layers: Vec<Layer>,
    /// If its input is added to its result.
    adder: Option<Adder<i8>>,
}

struct Network {
    image: Params,
    stem: Layer,
    blocks: Vec<Block>,
    head: Layer,
    features: Params,
    pooled: Params,
    classifier: Layer,
}

impl Network {
    fn new(cpu: Cpu, file: &File) -> Result<Self> {
        let (image, pooled) = (file.params("image")?, file.params("pooled")?);
        let (mut blocks, mut params) = (Vec::new(), file.params("stem")?);
        for index in 0..BLOCKS {
            let (block_input, mut layers) = (params, Vec::new());
            // The first block does not widen.
            for part in &["widen", "filter", "narrow"][usize::from(index == 0)..] {
                let name = format!("{index}.{part}");
                let outputs = file.read::<f32>(&format!("{name}.bias"))?.len();
                let groups = if *part == "filter" { outputs } else { 1 };
                layers.push(Layer::new(cpu, file, &name, params, groups)?);
                params = file.params(&name)?;
            }
            let mut adder = None;
            if let Ok(sum) = file.params(&format!("{index}.sum")) {
                adder = Some(Adder::new(params, block_input, sum)?);
                params = sum;
            }
            blocks.push(Block { layers, adder });
        }
        Ok(Self {
            image,
            stem: Layer::new(cpu, file, "stem", image, 1)?,
            blocks,
            head: Layer::new(cpu, file, "head", params, 1)?,
            features: file.params("head")?,
            pooled,
            classifier: Layer::new(cpu, file, "classifier", pooled, 1)?,
        })
    }

    fn run(&self, cpu: Cpu, photo: &[f32]) -> Result<Vec<i8>> {
        let codes = written(photo.len(), |out| qkernels::quantize(cpu, photo, self.image, out))?;
        let mut x = self.stem.run(cpu, &Image { side: SIDE, codes })?;
        for Block { layers, adder } in &self.blocks {
            let first = layers[0].run(cpu, &x)?;
            let mut y = layers[1..].iter().try_fold(first, |y, layer| layer.run(cpu, &y))?;
            if let Some(adder) = adder {
                y.codes = written(y.codes.len(), |out| {
                    qkernels::add(cpu, &y.codes, &x.codes, adder, out)
                })?;
            }
            x = y;
        }
        let Image { side, codes } = self.head.run(cpu, &x)?;
        let pixels = Axis::new(1, side * side, codes.len() / (side * side))?;
        let codes = written(pixels.inner(), |out| {
            reduce::mean_rescaled(cpu, &codes, pixels, self.features, self.pooled, out)
        })?;
        Ok(self.classifier.run(cpu, &Image { side: 1, codes })?.codes)
    }
}

fn main() -> Result<()> {
    let bytes = fs::read(env::args().nth(1).ok_or("give the file of make_mobilenet_v2.py")?)?;
    let (cpu, file) = (Cpu::detect(), File::new(&bytes)?);
    let network = Network::new(cpu, &file)?;
    let (photos, theirs) = (file.read::<f32>("photos")?, file.read::<i8>("litert")?);
    let float_classes = file.read::<i64>("float_classes")?;
    for (index, photo) in photos.chunks(SIDE * SIDE * 3).enumerate() {
        let start = Instant::now();
        let logits = network.run(cpu, photo)?;
        let time = start.elapsed();
        let class = (0..CLASSES).max_by_key(|&class| logits[class]).unwrap_or(0);
        let equal = logits.iter().zip(&theirs[index * CLASSES..]).filter(|(a, b)| a == b).count();
        println!(
            "photo {index}: class {class} ({} in floats), in {time:.1?}; {equal} of {CLASSES} logits are LiteRT's",
            float_classes[index]
        );
    }
    Ok(())
}
