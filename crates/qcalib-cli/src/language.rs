//! `quantize` and `compare` of checkpoints and GGUF files: their options.

use qcalib_pipeline::{
    self as pipeline, CheckpointWeights, CompareLanguageModelsOptions, CompressOptions, Error,
    GgufOptions, GgufWeights, Job,
};

use crate::args::CompareArgs;
use crate::language_table;
use crate::quantize_args::{QuantizeArgs, WeightsName};
use crate::shared_args::Format;
use crate::table::{destination, summarize};

pub(crate) fn compress_checkpoint(job: Job, args: QuantizeArgs) -> Result<(), Error> {
    let QuantizeArgs { files, weights, blocks, feeds, checkpoint, selection, running, .. } = args;
    let mut options = CompressOptions::new(&files.input, &files.output);
    options.weights = match weights.kind {
        None | Some(WeightsName::Int8) => CheckpointWeights::Int8,
        Some(WeightsName::Int4) => CheckpointWeights::Int4,
        Some(WeightsName::Fp8) => CheckpointWeights::Fp8,
        Some(other) => return Err(other.refused("a checkpoint takes int8, int4 or fp8")),
    };
    options.block = blocks.block;
    options.head = checkpoint.head;
    options.force = checkpoint.force;
    options.selection = selection.build()?;
    options.text = running.text(feeds.data, feeds.check);
    let compressed = pipeline::compress_checkpoint(job, &options)?;
    summarize(&[&files.output], |sink| match files.format {
        Format::Table => language_table::checkpoint(&compressed, sink),
        Format::Json => compressed.write_json(sink),
    })
}

pub(crate) fn quantize_gguf(job: Job, args: QuantizeArgs) -> Result<(), Error> {
    let QuantizeArgs { files, weights, feeds, selection, running, .. } = args;
    let mut options = GgufOptions::new(&files.input, &files.output);
    options.weights = match weights.kind {
        None | Some(WeightsName::Q8) => GgufWeights::Q8_0,
        Some(WeightsName::Q4) => GgufWeights::Q4_0,
        Some(WeightsName::Iq4Nl) => GgufWeights::IQ4_NL,
        Some(WeightsName::Q4Km) => GgufWeights::Q4_K_M,
        Some(other) => return Err(other.refused("a GGUF file takes q8_0, q4_0, iq4_nl or q4_k_m")),
    };
    options.selection = selection.build()?;
    options.text = running.text(feeds.data, feeds.check);
    let quantized = pipeline::quantize_gguf(job, &options)?;
    summarize(&[&files.output], |sink| match files.format {
        Format::Table => language_table::gguf(&quantized, sink),
        Format::Json => quantized.write_json(sink),
    })
}

pub(crate) fn compare(job: Job, args: CompareArgs) -> Result<(), Error> {
    let text = args.running.text(args.data, Vec::new());
    let mut options = CompareLanguageModelsOptions::new(args.reference, args.other, text);
    if matches!(args.format, Format::Table) {
        options.format = language_table::comparison;
    }
    options.output = Some(destination(args.output));
    pipeline::compare_language_models(job, &options).map(drop)
}
