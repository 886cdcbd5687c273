//! Writes a checkpoint with its linear layers quantized.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib::layer::Compensation;
use qcalib_io::natural_key;
use qcalib_plan::{Stage, Supervisor};

use super::architecture::decoder;
use super::choose::Choice;
use super::config::Config;
use super::encode::Encoder;
use super::layers::{Layer, Source};
use super::request::Request;
use super::shard::{Folder, Shards};
use super::stored::Checkpoint;
use super::weights::Format;
use super::write::Writer;
use crate::calibration::{Calibrator, Codec, Prepared, Text};
use crate::decoder::Names;
use crate::error::{Result, try_map};
use crate::record::Written;

/// What each tensor of a float checkpoint is to become.
pub struct Compression<'a> {
    checkpoint: &'a Arc<Checkpoint>,
    config: &'a Config,
    format: Format,
    choice: Choice<'a>,
}

impl<'a> Compression<'a> {
    /// # Errors
    /// If it is already quantized, has nothing to quantize, or is not known to load afterwards.
    pub fn new(
        checkpoint: &'a Arc<Checkpoint>,
        config: &'a Config,
        request: Request,
    ) -> Result<Self> {
        let format = Format::new(request.weights, request.block)?;
        config.ensure_float()?;
        Ok(Self {
            checkpoint,
            config,
            format,
            choice: Choice::new(checkpoint, config, request, format)?,
        })
    }

    /// The refusal that [`Request::force`] passed over.
    pub fn doubt(&self) -> Option<&str> {
        self.choice.doubt.as_deref()
    }

    /// Writes the weights and `config.json`. With `text` the weights are scaled and rounded against
    /// it. Without, each thread holds only a few rows of one tensor.
    ///
    /// # Errors
    /// If a weight is not finite, `text` is for a model that cannot be run, or the supervisor says so.
    pub fn write(
        &self,
        text: Option<&Text>,
        folder: Folder,
        supervisor: &dyn Supervisor,
    ) -> Result<Written> {
        let Self { checkpoint, config, format, ref choice } = *self;
        let decoder = text.map(|_| decoder(checkpoint, config)).transpose()?;
        let calibrator = |(decoder, text)| Calibrator::new(decoder, text, self, supervisor);
        let mut calibrator = decoder.as_ref().zip(text).map(calibrator).transpose()?;
        let values: usize = checkpoint.tensors.values().map(|array| array.len()).sum();
        let steps = values + calibrator.as_ref().map_or(0, Calibrator::steps);
        let stage = &Stage::start(supervisor, "writing", steps);

        folder.write(Config::FILE, config.describing(format, &choice.modules()).as_bytes())?;
        let files = Vec::from_iter(checkpoint.files.iter().map(|file| &**file));
        let Shards { places, data_bytes } =
            Shards::create(folder, &files, &choice.sources, format)?;
        let mut by_block = BTreeMap::<_, Vec<_>>::new();
        for (source, place) in choice.sources.iter().zip(places) {
            let block = text.and_then(|_| Names::TRANSFORMERS.block_of(source.name()));
            by_block.entry((block.is_none(), block)).or_default().push((source, place));
        }
        let (cpu, unchanged, mut tensors) = (supervisor.cpu(), Prepared::default(), Vec::new());
        for ((_, block), sources) in by_block {
            let prepared = calibrator.as_mut().map(|calibrator| calibrator.prepare(block));
            let prepared = prepared.transpose()?.unwrap_or_default();
            let written = try_map(sources, |(source, place)| {
                let prepared = prepared.get(source.name()).unwrap_or(&unchanged);
                Writer { cpu, format, stage, place }.write(source, prepared)
            })?;
            tensors.extend(written.into_iter().flatten());
        }
        tensors.sort_by_cached_key(|tensor| natural_key(tensor.name.as_bytes()));
        Ok(Written {
            bytes_before: checkpoint.tensors.values().map(|array| array.byte_len() as u64).sum(),
            bytes_after: data_bytes,
            tensors,
            skipped: choice.skipped.clone(),
        })
    }

    fn layer(&self, name: &str) -> Option<&Layer<'a>> {
        self.choice.sources.iter().filter_map(Source::layer).find(|layer| layer.name == name)
    }
}

impl Codec for Compression<'_> {
    fn is_quantized(&self, name: &str) -> bool {
        self.layer(name).is_some()
    }

    fn restore(&self, cpu: Cpu, name: &str, rows: &[f32], how: &Compensation) -> Result<Vec<f32>> {
        let layer = self.layer(name).expect("only quantized layers are tried");
        let mut encoder = Encoder::new(cpu, self.format, layer, Some(how));
        encoder.encode(rows)?;
        Ok(encoder.restored)
    }
}

impl fmt::Debug for Compression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} as {}", self.config, self.format.weights().name())
    }
}
