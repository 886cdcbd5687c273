//! Runs steps such as `matmul:48,128,64` for QEMU to count, and prints their outputs' bytes.

use std::{env, error::Error, hint::black_box, io::Write, process};

use devices::steps::{self, Call};
use qkernels::AccRequantizer;

fn prepare(step: &str) -> Result<Box<dyn Call>, Box<dyn Error>> {
    let (name, sizes) = step.split_once(':').ok_or("a step is NAME:SIZES")?;
    let sizes: Vec<usize> = sizes.split(',').map(str::parse).collect::<Result<_, _>>()?;
    Ok(match (name, &sizes[..]) {
        ("quantize", &[len]) => steps::quantize(len),
        ("dequantize", &[len]) => steps::dequantize(len),
        ("requantize", &[len]) => steps::requantize(len),
        ("add", &[len]) => steps::add(len),
        ("mean", &[pixels, channels]) => steps::mean(pixels, channels),
        ("softmax", &[rows, len]) => steps::softmax(rows, len),
        ("matmul", sizes) => steps::matmul(sizes.try_into()?, AccRequantizer::float),
        ("conv", sizes) => steps::convolve(sizes.try_into()?, AccRequantizer::float),
        ("conv-fixed", sizes) => steps::convolve(sizes.try_into()?, AccRequantizer::fixed),
        _ => return Err(format!("unknown step `{step}`").into()),
    }?)
}

fn main() -> Result<(), Box<dyn Error>> {
    for step in env::args().skip(1) {
        let mut call = prepare(&step)?;
        call.run()?;
        // `count.c` counts from one `getpid` to the next.
        black_box(process::id());
        call.run()?;
        black_box(process::id());
        std::io::stdout().write_all(call.output())?;
    }
    Ok(())
}
