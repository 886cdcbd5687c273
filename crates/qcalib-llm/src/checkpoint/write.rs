//! Streams one tensor to its place.

use qcalib::Cpu;
use qcalib_io::{Array, Element, Window};
use qcalib_plan::Stage;

use super::encode::Encoder;
use super::layers::{Layer, Source, Storage};
use super::shard::Place;
use super::weights::Format;
use crate::calibration::Prepared;
use crate::error::{Context, Result};
use crate::floats::to_bytes;
use crate::record::{CompressedTensor, Loss};

/// So many values stay in the cache while they are encoded and measured.
const BAND_VALUES: usize = 1 << 16;
/// The rounder takes up to this many rows at once.
const BAND_ROWS: usize = 16;
/// Rounding against data is slow enough to share one tensor's rows among the threads.
const COMPENSATED_ROWS: usize = 512;
const COPIED_BYTES: usize = 1 << 20;

/// It advances the stage by a step for each value.
pub(super) struct Writer<'a> {
    pub(super) cpu: Cpu,
    pub(super) format: Format,
    pub(super) stage: &'a Stage<'a>,
    pub(super) place: Place<'a>,
}

impl Writer<'_> {
    /// Returns what was lost, if it is quantized.
    pub(super) fn write(
        mut self,
        source: &Source,
        prepared: &Prepared,
    ) -> Result<Option<CompressedTensor>> {
        self.stage.advance(0)?;
        match (source, &prepared.values) {
            (Source::Quantized(layer), _) => return self.quantize(layer, prepared).map(Some),
            (Source::Copied(array), None) => self.copy(array)?,
            (Source::Copied(array), Some(values)) => {
                self.put_floats(0, values, array.element()).at(|| array)?
            }
        }
        self.stage.advance(source.array().len())?;
        Ok(None)
    }

    fn copy(&mut self, array: &Array) -> Result<()> {
        array.read(&mut Window::default(), 0, |reader| {
            (0..array.byte_len()).step_by(COPIED_BYTES).try_for_each(|at| {
                self.place.put(0, reader.bytes(COPIED_BYTES.min(array.byte_len() - at))?)?;
                Ok(self.stage.advance(0)?)
            })
        })
    }

    fn put_floats(&mut self, part: usize, values: &[f32], element: Element) -> Result<()> {
        self.place.put(part, &to_bytes(self.cpu, element, values)?)
    }

    fn quantize(&mut self, layer: &Layer, prepared: &Prepared) -> Result<CompressedTensor> {
        let &Layer { array, outputs, inputs, .. } = layer;
        let compensation = prepared.compensated.as_ref().map(|how| &*how.compensation);
        let (cpu, rows) = match compensation {
            Some(_) => (self.cpu.parallel(), COMPENSATED_ROWS),
            None => (self.cpu, (BAND_VALUES / inputs).max(1).next_multiple_of(BAND_ROWS)),
        };
        let (mut encoder, mut loss) =
            (Encoder::new(cpu, self.format, layer, compensation), Loss::default());
        let mut encode = |x: &[f32]| {
            encoder.encode(x).at(|| array)?;
            loss.add(cpu, x, &mut encoder.restored)?;
            self.place.put(0, &encoder.codes)?;
            self.put_floats(1, &encoder.scales, layer.scale_element())?;
            Ok(self.stage.advance(x.len())?)
        };
        match &prepared.values {
            Some(values) => values.chunks(rows * inputs).try_for_each(encode)?,
            None => in_bands(cpu, layer, rows * inputs, &mut encode)?,
        }
        self.place.put(2, bytemuck::cast_slice(&[outputs as i64, inputs as i64]))?;
        Ok(loss.record(
            &layer.name,
            &[outputs, inputs],
            self.format.weights().name(),
            prepared.compensated.as_ref(),
        ))
    }
}

/// Reads a layer's rows, `band` values at a time.
fn in_bands(
    cpu: Cpu,
    layer: &Layer,
    band: usize,
    take: &mut dyn FnMut(&[f32]) -> Result<()>,
) -> Result<()> {
    let &Layer { array, outputs, inputs, storage, .. } = layer;
    let (Storage::Rows { start } | Storage::Columns { start, .. }) = storage;
    let len = outputs * inputs;
    array.read(&mut Window::default(), start, |reader| match storage {
        Storage::Rows { .. } => {
            (0..len).step_by(band).try_for_each(|at| take(reader.floats(cpu, band.min(len - at))?))
        }
        Storage::Columns { first, width, .. } => {
            let mut rows = vec![0.0; len];
            for input in 0..inputs {
                let stored = &reader.floats(cpu, width)?[first..][..outputs];
                rows[input..].iter_mut().step_by(inputs).zip(stored).for_each(|(to, x)| *to = *x);
            }
            rows.chunks(band).try_for_each(take)
        }
    })
}
