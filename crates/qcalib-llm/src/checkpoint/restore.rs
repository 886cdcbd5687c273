//! A checkpoint's tensors as floats, also those that are stored as codes and scales.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib_io::{Array, Element, Window};
use qkernels::fp8;

use super::config::Config;
use super::stored::Checkpoint;
use crate::decoder::Tensors;
use crate::error::{Context, Result, bail, ensure};
use crate::floats::round_to;

/// Older versions of transformers saved this, and none reads it.
const FREQUENCIES: &str = "rotary_emb.inv_freq";
const WORD_BITS: usize = 32;

pub(super) struct Restored {
    checkpoint: Arc<Checkpoint>,
    /// By the names of their weights.
    quantized: BTreeMap<String, Quantized>,
    folder: String,
}

struct Quantized {
    shape: [usize; 2],
    codes: Array,
    /// Of each integer code. `None` for E4M3.
    bits: Option<usize>,
    /// A row of them for each output.
    scales: Array,
}

impl Restored {
    pub(super) fn new(checkpoint: &Arc<Checkpoint>, config: &Config) -> Result<Self> {
        config.ensure_weights_only()?;
        let mut quantized = BTreeMap::new();
        for (name, scales) in &checkpoint.tensors {
            if let Some(weight) =
                name.strip_suffix("_scale").filter(|name| name.ends_with(".weight"))
            {
                quantized.insert(weight.into(), Quantized::new(checkpoint, weight, scales)?);
            }
        }
        let folder = config.folder().display().to_string();
        Ok(Self { checkpoint: Arc::clone(checkpoint), quantized, folder })
    }
}

impl Quantized {
    fn new(checkpoint: &Checkpoint, weight: &str, scales: &Array) -> Result<Self> {
        let part = |suffix| checkpoint.tensors.get(&format!("{weight}{suffix}"));
        let (codes, shape, bits) = match (part("_packed"), part("_shape"), part("")) {
            (Some(codes), Some(shape), _) if codes.element() == Element::I32 => {
                let shape =
                    shape.read(&mut Window::default(), 0, |reader| reader.integers::<u32>(2))?;
                let [outputs, inputs] = [shape[0] as usize, shape[1] as usize];
                let fits =
                    |bits: &usize| codes.shape() == [outputs, (inputs * bits).div_ceil(WORD_BITS)];
                let Some(bits) = [8, 4].into_iter().find(fits) else {
                    bail!("{codes} does not hold {outputs} by {inputs} codes of 4 or 8 bits")
                };
                (codes, [outputs, inputs], Some(bits))
            }
            (_, _, Some(codes))
                if codes.element() == Element::F8_E4M3 && codes.shape().len() == 2 =>
            {
                (codes, [codes.shape()[0], codes.shape()[1]], None)
            }
            _ => bail!("{scales} is for codes that are neither packed integers nor E4M3"),
        };
        let fits = matches!(*scales.shape(), [rows, blocks] if rows == shape[0] && blocks > 0 && shape[1] % blocks == 0);
        ensure!(fits, "{scales} has no scale for each output, or for each block of its inputs");
        Ok(Self { shape, codes: codes.clone(), bits, scales: scales.clone() })
    }

    fn rows(&self, cpu: Cpu, rows: Range<usize>) -> Result<Vec<f32>> {
        let Self { shape: [_, inputs], codes, bits, scales } = self;
        let words = codes.shape()[1];
        let row_bytes = words * codes.element().bits() / 8;
        let mut values = vec![0.0; rows.len() * inputs];
        codes.read(&mut Window::default(), rows.start * words, |reader| -> Result<()> {
            for row in values.chunks_exact_mut(*inputs) {
                let bytes = reader.bytes(row_bytes)?;
                // Integers are stored with half of their range added.
                match bits {
                    Some(8) => row
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(x, &byte)| *x = f32::from(byte) - 128.0),
                    Some(_) => {
                        let nibbles = bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]);
                        row.iter_mut()
                            .zip(nibbles)
                            .for_each(|(x, nibble)| *x = f32::from(nibble) - 8.0);
                    }
                    None => fp8::dequantize(
                        cpu,
                        bytes,
                        fp8::Params::from_scale(1.0, fp8::Format::E4M3Fn)?,
                        row,
                    )?,
                }
            }
            Ok(())
        })?;
        let block = inputs / scales.shape()[1];
        for (block, scale) in values.chunks_exact_mut(block).zip(floats(cpu, scales, rows)?) {
            block.iter_mut().for_each(|x| *x *= scale);
        }
        // transformers multiplies in the type of the scales.
        round_to(cpu, scales.element(), &mut values)?;
        Ok(values)
    }
}

fn floats(cpu: Cpu, array: &Array, rows: Range<usize>) -> Result<Vec<f32>> {
    /// So that no second copy of a matrix is held.
    const PIECE: usize = 1 << 20;
    let width = array.shape().last().copied().unwrap_or(1);
    let (len, mut values) = (rows.len() * width, Vec::with_capacity(rows.len() * width));
    array.read(&mut Window::default(), rows.start * width, |reader| -> Result<()> {
        while values.len() < len {
            values.extend_from_slice(reader.floats(cpu, PIECE.min(len - values.len()))?);
        }
        Ok(())
    })?;
    Ok(values)
}

impl Tensors for Restored {
    fn names(&self) -> Vec<&str> {
        let is_part = |name: &str| {
            let weight =
                ["_packed", "_scale", "_shape"].iter().find_map(|part| name.strip_suffix(part));
            weight.is_some_and(|weight| self.quantized.contains_key(weight))
        };
        let names = self.checkpoint.tensors.keys().chain(self.quantized.keys()).map(String::as_str);
        names.filter(|name| !is_part(name) && !name.ends_with(FREQUENCIES)).collect()
    }

    fn shape(&self, name: &str) -> Option<&[usize]> {
        let plain = || self.checkpoint.tensors.get(name).map(Array::shape);
        self.quantized.get(name).map(|quantized| &quantized.shape[..]).or_else(plain)
    }

    fn rows(&self, cpu: Cpu, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
        match self.quantized.get(name) {
            Some(quantized) => quantized.rows(cpu, rows).at(|| self),
            None => floats(cpu, &self.checkpoint.tensors[name], rows),
        }
    }

    fn round_as_stored(&self, cpu: Cpu, name: &str, values: &mut [f32]) -> Result<()> {
        round_to(cpu, self.checkpoint.tensors[name].element(), values)
    }
}

impl fmt::Display for Restored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.folder.fmt(f)
    }
}
