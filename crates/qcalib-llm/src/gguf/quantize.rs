//! Writes a GGUF file with its matrices quantized.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib::layer::Compensation;
use qcalib_io::{Element, Sink, natural_key};
use qcalib_plan::{Stage, Supervisor};

use super::architecture::decoder;
use super::encode::encode;
use super::file::{Gguf, SPLIT_KEYS};
use super::header::{Header, Tensor};
use super::kept;
use super::mixture::{GgufWeights, Mixture};
use super::types::{Coding, Type};
use crate::calibration::{Calibrator, Codec, Prepared, Text};
use crate::decoder::Names;
use crate::error::{Context, Result, bail, ensure};
use crate::record::{CompressedTensor, Loss, Reasons, Written};

/// The values that are read, encoded and written at a time.
const BAND_VALUES: usize = 1 << 22;
/// Rounding takes this many rows at once.
const BAND_ROWS: usize = 64;
const RAGGED: &str = "has rows that are not whole blocks of 32, and so 16 bits";
/// The version of ggml's block formats.
const QUANTIZATION_VERSION: u32 = 2;

/// The type that each tensor of a float model is to get.
pub struct Quantization<'a> {
    model: &'a Arc<Gguf>,
    /// That of the output. Its tensors are in the order of their blocks, with the others last.
    header: Header,
    /// Those of the tensors that change.
    types: BTreeMap<&'a str, Type>,
    skipped: Reasons,
}

impl<'a> Quantization<'a> {
    /// `has_data` says whether [`write`](Self::write) will get text. Matrices whose names are not
    /// `selected` stay as they are.
    ///
    /// # Errors
    /// If the model is already quantized, or has nothing to quantize.
    pub fn new(
        model: &'a Arc<Gguf>,
        weights: GgufWeights,
        has_data: bool,
        selected: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        if let Some(Tensor { name, kind, .. }) =
            model.tensors().find(|tensor| tensor.kind.is_quantized())
        {
            bail!(
                "{} is {}: the model is already quantized, so start from its f32, f16 or bf16 version",
                model.place(name),
                kind.name
            );
        }
        let architecture = model.metadata.architecture().at(|| model)?;
        let mut mixture = Mixture::new(model, weights, has_data).at(|| model)?;
        let mut tensors = Vec::from_iter(model.tensors());
        tensors.sort_by_key(|tensor| block_of(tensor).unwrap_or(usize::MAX));
        let (mut types, mut skipped) = (BTreeMap::new(), Reasons::new());
        for tensor in tensors.iter().filter(|tensor| kept::is_matrix(tensor)) {
            let name = &*tensor.name;
            if let Some(reason) = kept::reason(&architecture, name) {
                skipped.insert(name.into(), reason.into());
                continue;
            }
            // Also one that is not selected takes its place in the mixture.
            let format = mixture.next(tensor);
            if !selected(name) {
                skipped.insert(name.into(), "is not selected".into());
            } else if let Some(format) = format {
                types.insert(name, Type::of(format));
            } else {
                skipped.insert(name.into(), RAGGED.into());
                if tensor.kind.coding == Coding::Floats(Element::F32) {
                    types.insert(name, Type::F16);
                }
            }
        }
        let example = skipped.last_key_value().map(|(name, why)| format!(": {name} {why}"));
        let has_blocks = types.values().any(|kind| kind.is_quantized());
        ensure!(has_blocks, "{model}: no matrix to quantize{}", example.unwrap_or_default());

        let mut metadata = model.metadata.clone();
        SPLIT_KEYS.into_iter().for_each(|key| metadata.remove(key));
        metadata.set("general.quantization_version", QUANTIZATION_VERSION);
        metadata.set("general.file_type", weights.file_type());
        let retyped = |tensor: &Tensor| Tensor {
            kind: *types.get(&*tensor.name).unwrap_or(&tensor.kind),
            ..tensor.clone()
        };
        let header = Header { metadata, tensors: tensors.into_iter().map(retyped).collect() };
        Ok(Self { model, header, types, skipped })
    }

    /// Writes one file, and leaves it to the caller to commit. With `text` the weights are scaled
    /// and rounded against it. Without, each block's scales are searched for.
    ///
    /// # Errors
    /// If a weight is not finite, `text` is for a model that cannot be run, or the supervisor says so.
    pub fn write(
        self,
        text: Option<&Text>,
        sink: &mut Sink,
        supervisor: &dyn Supervisor,
    ) -> Result<Written> {
        let decoder = text.map(|_| decoder(self.model)).transpose()?;
        let calibrator = |(decoder, text)| Calibrator::new(decoder, text, &self, supervisor);
        let mut calibrator = decoder.as_ref().zip(text).map(calibrator).transpose()?;
        let values: usize = self.header.tensors.iter().map(Tensor::len).sum();
        let steps = values + calibrator.as_ref().map_or(0, Calibrator::steps);
        let stage = Stage::start(supervisor, "writing", steps);

        let (header, alignment) = (self.header.to_bytes()?, self.header.alignment()?);
        sink.write(|out| out.write_all(&header))?;
        let mut writer =
            Writer { cpu: supervisor.cpu().parallel(), model: self.model, stage, sink };
        let mut tensors = Vec::new();
        for block in self.header.tensors.chunk_by(|a, b| block_of(a) == block_of(b)) {
            let prepared =
                calibrator.as_mut().map(|calibrator| calibrator.prepare(block_of(&block[0])));
            let mut prepared = prepared.transpose()?.unwrap_or_default();
            for tensor in block {
                tensors.extend(
                    writer.write(tensor, prepared.remove(&tensor.name).unwrap_or_default())?,
                );
                let padding = tensor.byte_len().next_multiple_of(alignment) - tensor.byte_len();
                writer.sink.write(|out| out.write_all(&vec![0; padding as usize]))?;
            }
        }
        tensors.sort_by_cached_key(|tensor| natural_key(tensor.name.as_bytes()));
        Ok(Written {
            bytes_before: self.model.tensors().map(Tensor::byte_len).sum(),
            bytes_after: self.header.tensors.iter().map(Tensor::byte_len).sum(),
            tensors,
            skipped: self.skipped.clone(),
        })
    }
}

fn block_of(tensor: &Tensor) -> Option<usize> {
    Names::GGUF.block_of(&tensor.name)
}

impl Codec for Quantization<'_> {
    fn is_quantized(&self, name: &str) -> bool {
        self.types.get(name).is_some_and(|kind| kind.is_quantized())
    }

    fn restore(&self, cpu: Cpu, name: &str, rows: &[f32], how: &Compensation) -> Result<Vec<f32>> {
        let kind = self.types[name];
        kind.decode(cpu, &encode(cpu, rows, kind, Some(how))?)
    }
}

impl fmt::Debug for Quantization<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} tensors of {}", self.types.len(), self.model)
    }
}

struct Writer<'a> {
    cpu: Cpu,
    model: &'a Gguf,
    stage: Stage<'a>,
    sink: &'a mut Sink,
}

impl Writer<'_> {
    /// `tensor` is as the output has it. Returns what was lost, if it is quantized.
    fn write(&mut self, tensor: &Tensor, prepared: Prepared) -> Result<Option<CompressedTensor>> {
        let Self { cpu, model, .. } = *self;
        let Tensor { name, kind, shape, .. } = tensor;
        let is_copied =
            prepared.values.is_none() && model.tensor(name).is_some_and(|old| old.kind == *kind);
        let compensation = prepared.compensated.as_ref().map(|how| &*how.compensation);
        // Only compensation needs whole rows.
        let unit = compensation.map_or(kind.block_len, |_| tensor.width() * BAND_ROWS);
        let (band, mut loss) = (BAND_VALUES.next_multiple_of(unit), Loss::default());
        for start in (0..tensor.len()).step_by(band) {
            let range = start..tensor.len().min(start + band);
            let bytes = if is_copied {
                model.bytes(name, range.clone())?
            } else {
                let values = match &prepared.values {
                    Some(all) => Cow::from(&all[range.clone()]),
                    None => model.floats(cpu, name, range.clone())?.into(),
                };
                let bytes = encode(cpu, &values, *kind, compensation).at(|| model.place(name))?;
                loss.add(cpu, &values, &mut kind.decode(cpu, &bytes)?)?;
                bytes
            };
            self.sink.write(|out| out.write_all(&bytes))?;
            self.stage.advance(range.len())?;
        }
        Ok(kind
            .is_quantized()
            .then(|| loss.record(name, shape, kind.name, prepared.compensated.as_ref())))
    }
}
