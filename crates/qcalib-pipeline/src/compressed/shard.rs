//! Writes one safetensors file. Each tensor is streamed to its own place, so several can be at once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use qcalib::{Cpu, Float, bf16, f16};
use qcalib_io::{Array, Element, Window, safetensors_header};

use super::encode::Encoder;
use super::result::CompressedTensor;
use super::weights::{Format, Part};
use crate::error::{Context, Result};
use crate::job::Stage;
use crate::threads::try_map;

/// So many values stay in the cache while they are encoded and measured.
const BAND_VALUES: usize = 1 << 16;
/// The rounder takes up to this many rows at once.
const BAND_ROWS: usize = 16;
const COPIED_BYTES: usize = 1 << 20;

/// A tensor of the input, and the format that it gets unless it is copied.
pub(super) type Source<'a> = (&'a Array, Option<Format>);

pub(super) struct Written {
    pub(super) names: Vec<String>,
    pub(super) data_bytes: u64,
    pub(super) quantized: Vec<CompressedTensor>,
}

/// `shown` is the path that messages give.
pub(super) fn write(
    cpu: Cpu,
    stage: &Stage,
    sources: &[Source],
    (path, shown): (&Path, &Path),
) -> Result<Written> {
    let mut parts = Vec::new();
    let mut offsets = Vec::new();
    for (source, &(array, format)) in sources.iter().enumerate() {
        let copy =
            || vec![Part { suffix: "", element: array.element(), shape: array.shape().into() }];
        let own = format.map_or_else(copy, |format| format.parts(array));
        offsets.push(vec![0; own.len()]);
        let name = |part: &Part| format!("{}{}", array.name(), part.suffix);
        parts.extend(
            own.into_iter().enumerate().map(|(at, part)| (name(&part), part, (source, at))),
        );
    }
    // Widest elements first, which keeps every tensor aligned.
    parts.sort_by_key(|(_, part, _)| Reverse(part.element.bits()));
    let listed = parts.iter().map(|(name, part, _)| (&**name, part.element, &*part.shape));
    let header = safetensors_header(listed, &BTreeMap::from([("format".into(), "pt".into())]))?;
    let mut end = header.len() as u64;
    for (_, part, (source, at)) in &parts {
        offsets[*source][*at] = end;
        end += part.shape.iter().product::<usize>() as u64 * part.element.bits() as u64 / 8;
    }

    let cannot_write = || format!("cannot write {}", shown.display());
    fs::write(path, &header).at(cannot_write)?;
    let quantized =
        try_map(sources.iter().zip(offsets).collect(), |(&(array, format), offsets)| {
            stage.advance(0)?;
            let mut file = File::options().write(true).open(path).at(cannot_write)?;
            let mut next = offsets;
            let put = &mut |part: usize, bytes: &[u8]| {
                let Some(offset) = next.get_mut(part) else { return Ok(()) };
                file.seek(SeekFrom::Start(*offset))
                    .and_then(|_| file.write_all(bytes))
                    .at(cannot_write)?;
                *offset += bytes.len() as u64;
                Ok(())
            };
            let Some(format) = format else { return copy(stage, array, put).map(|()| None) };
            let (least, least_f16) = (f32::MIN_POSITIVE, f16::MIN_POSITIVE_SUBNORMAL.to_f32());
            let sqnr = match array.element() {
                Element::F16 => quantize::<f16>(cpu, stage, (array, format), least_f16, put),
                Element::BF16 => quantize::<bf16>(cpu, stage, (array, format), least, put),
                _ => quantize::<f32>(cpu, stage, (array, format), least, put),
            }?;
            Ok(Some(CompressedTensor {
                name: array.name().into(),
                shape: array.shape().into(),
                sqnr,
            }))
        })?;
    Ok(Written {
        names: parts.into_iter().map(|(name, ..)| name).collect(),
        data_bytes: end - header.len() as u64,
        quantized: quantized.into_iter().flatten().collect(),
    })
}

/// Appends bytes to one of a tensor's [parts](Format::parts), if it has so many.
type Put<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<()>;

fn copy(stage: &Stage, array: &Array, put: Put) -> Result<()> {
    array.read(&mut Window::default(), 0, |reader| {
        (0..array.byte_len()).step_by(COPIED_BYTES).try_for_each(|at| {
            let len = COPIED_BYTES.min(array.byte_len() - at);
            put(0, reader.bytes(len)?)?;
            stage.advance(len)
        })
    })
}

/// Returns the SQNR.
fn quantize<S: Float>(
    cpu: Cpu,
    stage: &Stage,
    (array, format): (&Array, Format),
    least_scale: f32,
    put: Put,
) -> Result<f64> {
    let inputs = array.shape()[1];
    let band = (BAND_VALUES / inputs).max(1).next_multiple_of(BAND_ROWS) * inputs;
    let mut encoder = Encoder::<S>::new(cpu, format, inputs, least_scale);
    array.read(&mut Window::default(), 0, |reader| {
        (0..array.len()).step_by(band).try_for_each(|at| {
            let x = reader.floats(cpu, band.min(array.len() - at))?;
            put(0, encoder.encode(x).at(|| array)?)?;
            stage.advance(x.len() * array.element().bits() / 8)
        })
    })?;
    put(1, bytemuck::cast_slice(&encoder.scales))?;
    put(2, bytemuck::cast_slice(&[array.shape()[0] as i64, inputs as i64]))?;
    Ok(encoder.sqnr())
}
