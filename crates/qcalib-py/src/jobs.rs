//! Turns each call's keywords into its job's options.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use qcalib_pipeline::{
    self as pipeline, CalibrateOptions, CheckpointOptions, CheckpointWeights, CollectOptions,
    CompareJob, CompareLanguageModelsOptions, CompareModelsOptions, CompareOptions,
    CompressOptions, Destination, GgufOptions, GgufWeights, Layout, Method, Processor, QuantizeJob,
    QuantizeOptions, RangeFormat, Runtime, Sink, WeightType, table,
};

use crate::error::{Result, value_error};
use crate::keywords::Keywords;
use crate::options::{Input, feeds, running, scheme, selection, source, text};
use crate::watch::{Machine, Outcome};

/// Only the keywords for running a model can be left over by `calibrate` and `collect`.
const WITHOUT_A_MODEL: &str = "reading tensor files, without --model";

#[pyfunction]
pub(crate) fn calibrate(py: Python, keywords: Keywords) -> Result<Outcome> {
    let formats = [
        ("json", RangeFormat::Json),
        ("table", RangeFormat::Custom(table::calibration)),
        ("onnxruntime", RangeFormat::OnnxRuntime),
        ("tensorrt", RangeFormat::TensorRt),
    ];
    let machine = Machine::new(&keywords)?;
    let mut options = CalibrateOptions::new(source(py, &keywords)?);
    options.selection = selection(&keywords)?;
    options.scheme = scheme(&keywords, Method::default())?;
    options.axis = keywords.take("axis")?;
    options.keep_masks = keywords.take_or_default("keep_masks")?;
    options.skip_non_finite = keywords.take_or_default("skip_non_finite")?;
    options.format = keywords.choose("format", &formats)?.unwrap_or_default();
    options.tensorrt_header = keywords.take("tensorrt_header")?;
    options.output = keywords.take("output")?.map(Destination::File);
    options.report = keywords.take("report")?;
    keywords.finish(WITHOUT_A_MODEL)?;
    machine.run(py, |job| {
        let result = pipeline::calibrate(job, &options)?;
        match options.format {
            RangeFormat::Json => Sink::capture(|sink| result.write_json(sink)),
            _ => Ok(Vec::new()),
        }
    })
}

#[pyfunction]
pub(crate) fn collect(py: Python, output: PathBuf, keywords: Keywords) -> Result<Outcome> {
    let machine = Machine::new(&keywords)?;
    let mut options = CollectOptions::new(source(py, &keywords)?, output);
    options.selection = selection(&keywords)?;
    options.skip_non_finite = keywords.take_or_default("skip_non_finite")?;
    keywords.finish(WITHOUT_A_MODEL)?;
    machine.run(py, |job| pipeline::collect(job, &options).map(|_| Vec::new()))
}

#[pyfunction]
pub(crate) fn quantize_file(
    py: Python,
    input: Input,
    output: PathBuf,
    keywords: Keywords,
) -> Result<Outcome> {
    let layouts = [("compressed-tensors", Layout::CompressedTensors), ("plain", Layout::Plain)];
    let layout = keywords.choose("layout", &layouts)?;
    let kind = QuantizeJob::of(input.path(), &output, layout, keywords.has("data")?);
    match kind {
        QuantizeJob::Model | QuantizeJob::Gguf if layout.is_some() => {
            Err(pipeline::Error::unused(&["--layout".into()], kind.purpose()).into())
        }
        QuantizeJob::Model => quantize_model(py, input, output, keywords),
        QuantizeJob::Checkpoint => compress_checkpoint(py, input, output, keywords),
        QuantizeJob::Gguf => quantize_gguf(py, input, output, keywords),
        QuantizeJob::Plain => quantize_plain(py, input, output, keywords),
    }
}

fn quantize_model(
    py: Python,
    input: Input,
    output: PathBuf,
    keywords: Keywords,
) -> Result<Outcome> {
    let runtimes = [
        ("onnxruntime", Runtime::OnnxRuntime),
        ("openvino", Runtime::OpenVino),
        ("tensorrt", Runtime::TensorRt),
    ];
    let cpus =
        [("any", Processor::Any), ("x86-vnni", Processor::X86Vnni), ("arm64", Processor::Arm64)];
    let types = [("int8", WeightType::Int8), ("int4", WeightType::Int4)];
    let machine = Machine::new(&keywords)?;
    let folder = Some(input.path()).filter(|path| path.is_dir());
    let export = py.detach(|| folder.map(pipeline::Export::read).transpose())?;
    let entry = match &export {
        Some(export) => export.entry().clone(),
        None => input.read(py)?,
    };
    let mut options = QuantizeOptions::new(entry, output);
    let has_feeds = keywords.has("data")? || keywords.has("check")? || keywords.has("input")?;
    if has_feeds {
        let check = keywords.take_or_default("check")?;
        (options.data, options.check) = feeds(&keywords)?.with_check(check)?;
    }
    options.runtime = keywords.choose("runtime", &runtimes)?.unwrap_or_default();
    options.weights = keywords.choose("weights", &types)?.unwrap_or_default();
    options.processor = keywords.choose("cpu", &cpus)?.unwrap_or_default();
    options.weights_only = keywords.take_or_default("weights_only")?;
    options.block = keywords.take("block")?;
    options.min_sqnr = keywords.take("min_sqnr")?;
    options.keep_float = keywords.take_or_default("keep_float")?;
    options.fast = keywords.take_or_default("fast")?;
    options.report = keywords.take("report")?;
    options.run = running(&keywords)?;
    keywords.finish(match has_feeds {
        true => QuantizeJob::Model.purpose(),
        false => "quantizing a model without --data",
    })?;
    machine.run(py, |job| {
        if let Some(export) = &export {
            let result = pipeline::quantize_export(job, export, &options)?;
            return Sink::capture(|sink| result.write_json(sink));
        }
        let result = pipeline::quantize(job, &options)?;
        Sink::capture(|sink| result.write_json(sink))
    })
}

fn compress_checkpoint(
    py: Python,
    input: Input,
    output: PathBuf,
    keywords: Keywords,
) -> Result<Outcome> {
    let types = [
        ("int8", CheckpointWeights::Int8),
        ("int4", CheckpointWeights::Int4),
        ("fp8", CheckpointWeights::Fp8),
    ];
    let machine = Machine::new(&keywords)?;
    let mut options = CompressOptions::new(input.path(), output);
    options.weights = keywords.choose("weights", &types)?.unwrap_or(options.weights);
    options.block = keywords.take("block")?;
    options.head = keywords.take_or_default("head")?;
    options.force = keywords.take_or_default("force")?;
    options.selection = selection(&keywords)?;
    options.text = text(&keywords)?;
    keywords.finish(QuantizeJob::Checkpoint.purpose())?;
    machine.run(py, |job| {
        let result = pipeline::compress_checkpoint(job, &options)?;
        Sink::capture(|sink| result.write_json(sink))
    })
}

fn quantize_gguf(py: Python, input: Input, output: PathBuf, keywords: Keywords) -> Result<Outcome> {
    let types = GgufWeights::ALL.map(|weights| (weights.name(), weights));
    let machine = Machine::new(&keywords)?;
    let mut options = GgufOptions::new(input.path(), output);
    options.weights = keywords.choose("weights", &types)?.unwrap_or_default();
    options.selection = selection(&keywords)?;
    options.text = text(&keywords)?;
    keywords.finish(QuantizeJob::Gguf.purpose())?;
    machine.run(py, |job| {
        let result = pipeline::quantize_gguf(job, &options)?;
        Sink::capture(|sink| result.write_json(sink))
    })
}

fn quantize_plain(
    py: Python,
    input: Input,
    output: PathBuf,
    keywords: Keywords,
) -> Result<Outcome> {
    let machine = Machine::new(&keywords)?;
    let mut options = CheckpointOptions::new(input.path(), output);
    options.scheme = scheme(&keywords, options.scheme.method)?;
    options.axis = keywords.take("axis")?.unwrap_or(options.axis);
    options.selection = selection(&keywords)?;
    keywords.finish(QuantizeJob::Plain.purpose())?;
    machine.run(py, |job| {
        let result = pipeline::quantize_checkpoint(job, &options)?;
        Sink::capture(|sink| result.write_json(sink))
    })
}

#[pyfunction]
pub(crate) fn compare_files(
    py: Python,
    reference: Input,
    other: Input,
    keywords: Keywords,
) -> Result<Outcome> {
    let machine = Machine::new(&keywords)?;
    let kind = CompareJob::of(reference.path(), other.path(), keywords.has("data")?);
    match kind {
        CompareJob::Models => {
            let (Some(data), _) = feeds(&keywords)?.with_check(Vec::new())? else {
                return Err(value_error("two models need inputs to run on: add --data").into());
            };
            let mut options = CompareModelsOptions::new(reference.read(py)?, other.read(py)?, data);
            options.run = running(&keywords)?;
            keywords.finish(kind.purpose())?;
            machine.run(py, |job| {
                let result = pipeline::compare_models(job, &options)?;
                Sink::capture(|sink| result.write_json(sink))
            })
        }
        CompareJob::LanguageModels => {
            let options =
                CompareLanguageModelsOptions::new(reference.path(), other.path(), text(&keywords)?);
            keywords.finish(kind.purpose())?;
            machine.run(py, |job| {
                let result = pipeline::compare_language_models(job, &options)?;
                Sink::capture(|sink| result.write_json(sink))
            })
        }
        CompareJob::Dumps => {
            let mut options = CompareOptions::new(reference.path(), other.path());
            options.selection = selection(&keywords)?;
            options.keep_masks = keywords.take_or_default("keep_masks")?;
            options.skip_non_finite = keywords.take_or_default("skip_non_finite")?;
            keywords.finish(kind.purpose())?;
            machine.run(py, |job| {
                let result = pipeline::compare(job, &options)?;
                Sink::capture(|sink| result.write_json(sink))
            })
        }
    }
}

/// The whole command, for the package's `qcalib` script. Returns its exit status.
#[pyfunction]
pub(crate) fn command(py: Python, args: Vec<OsString>) -> u8 {
    py.detach(|| qcalib_cli::main(args))
}
