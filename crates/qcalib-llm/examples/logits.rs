//! Prints a model's logits as little-endian `f32`: `logits MODEL TOKEN...`.

use std::error::Error;
use std::io::{self, Write};

use qcalib::Cpu;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let model = arguments.next().ok_or("usage: logits MODEL TOKEN...")?;
    let tokens: Vec<u32> = arguments.map(|token| token.parse()).collect::<Result<_, _>>()?;
    let logits = qcalib_llm::open(model.as_ref())?.logits(Cpu::detect(), &tokens)?;
    Ok(io::stdout().write_all(bytemuck::cast_slice(&logits))?)
}
