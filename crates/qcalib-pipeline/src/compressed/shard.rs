//! Writes one safetensors file. Each tensor is streamed to its own place, so several can be at once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use qcalib::{Cpu, Float, bf16, f16};
use qcalib_io::{Array, Element, Window, safetensors_header};

use super::encode::Encoder;
use super::layers::{Layer, Storage};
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

pub(super) enum Source<'a> {
    Copied(&'a Array),
    Quantized(Layer<'a>),
}

impl<'a> Source<'a> {
    pub(super) fn array(&self) -> &'a Array {
        match self {
            Self::Copied(array) | Self::Quantized(Layer { array, .. }) => array,
        }
    }

    pub(super) fn layer(&self) -> Option<&Layer<'a>> {
        if let Self::Quantized(layer) = self { Some(layer) } else { None }
    }

    /// Its name, and the tensors that it becomes.
    fn parts(&self, format: Format) -> (&str, Vec<Part>) {
        match self {
            Self::Quantized(layer) => (&layer.name, format.parts(layer)),
            Self::Copied(array) => {
                let part =
                    Part { suffix: "", element: array.element(), shape: array.shape().into() };
                (array.name(), vec![part])
            }
        }
    }
}

pub(super) struct Written {
    pub(super) names: Vec<String>,
    pub(super) data_bytes: u64,
    pub(super) quantized: Vec<CompressedTensor>,
}

/// `shown` is the path that messages give.
pub(super) fn write(
    cpu: Cpu,
    stage: &Stage,
    sources: &[&Source],
    format: Format,
    (path, shown): (&Path, &Path),
) -> Result<Written> {
    let mut parts = Vec::new();
    let mut offsets = Vec::new();
    for (source, (stem, own)) in sources.iter().map(|source| source.parts(format)).enumerate() {
        offsets.push(vec![0; own.len()]);
        let name = |part: &Part| format!("{stem}{}", part.suffix);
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
    let quantized = try_map(sources.iter().zip(offsets).collect(), |(source, offsets)| {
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
        let Some(layer) = source.layer() else {
            return copy(stage, source.array(), put).map(|()| None);
        };
        let (least, least_f16) = (f32::MIN_POSITIVE, f16::MIN_POSITIVE_SUBNORMAL.to_f32());
        let sqnr = match layer.array.element() {
            Element::F16 => quantize::<f16>(cpu, stage, layer, format, least_f16, put),
            Element::BF16 => quantize::<bf16>(cpu, stage, layer, format, least, put),
            _ => quantize::<f32>(cpu, stage, layer, format, least, put),
        }?;
        Ok(Some(CompressedTensor {
            name: layer.name.clone(),
            shape: vec![layer.outputs, layer.inputs],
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
    layer: &Layer,
    format: Format,
    least_scale: f32,
    put: Put,
) -> Result<f64> {
    let &Layer { array, outputs, inputs, .. } = layer;
    let (len, band) =
        (outputs * inputs, (BAND_VALUES / inputs).max(1).next_multiple_of(BAND_ROWS) * inputs);
    let mut encoder = Encoder::<S>::new(cpu, format, inputs, least_scale);
    let mut encode = |x: &[f32]| {
        put(0, encoder.encode(x).at(|| array)?)?;
        stage.advance(x.len() * array.element().bits() / 8)
    };
    let (Storage::Rows { start } | Storage::Columns { start, .. }) = layer.storage;
    array.read(&mut Window::default(), start, |reader| match layer.storage {
        Storage::Rows { .. } => (0..len)
            .step_by(band)
            .try_for_each(|at| encode(reader.floats(cpu, band.min(len - at))?)),
        Storage::Columns { first, width, .. } => {
            let mut rows = vec![0.0; len];
            for input in 0..inputs {
                let stored = &reader.floats(cpu, width)?[first..][..outputs];
                rows[input..].iter_mut().step_by(inputs).zip(stored).for_each(|(to, x)| *to = *x);
            }
            rows.chunks(band).try_for_each(&mut encode)
        }
    })?;
    put(1, bytemuck::cast_slice(&encoder.scales))?;
    put(2, bytemuck::cast_slice(&[outputs as i64, inputs as i64]))?;
    Ok(encoder.sqnr())
}
