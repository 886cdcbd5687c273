//! `quantize` and `compare` of ONNX models: their options.

use qcalib_pipeline::{
    self as pipeline, CompareModelsOptions, Error, Export, Job, Processor, QuantizeOptions,
    Runtime, Technique, WeightType, read_model,
};

use crate::args::CompareArgs;
use crate::given::{Given, flags};
use crate::model_args::{CpuName, RuntimeName};
use crate::model_table::{comparison, quantization, quantized_export};
use crate::quantize_args::{QuantizeArgs, WeightsName};
use crate::running::FeedArgs;
use crate::shared_args::Format;
use crate::table::{destination, summarize};

pub(crate) fn quantize(job: Job, args: QuantizeArgs, given: &Given) -> Result<(), Error> {
    let QuantizeArgs { files, weights, blocks, feeds, model, running, .. } = args;
    let (data, check) = running.feeds(feeds.data).with_check(feeds.check)?;
    if data.is_none() && check.is_none() {
        given.refuse(&flags::<FeedArgs>(), "quantizing a model without --data")?;
    }
    let export = files.input.is_dir().then(|| Export::read(&files.input)).transpose()?;
    let entry = match &export {
        Some(export) => export.entry().clone(),
        None => read_model(&files.input)?,
    };
    let mut options = QuantizeOptions::new(entry, files.output);
    (options.data, options.check) = (data, check);
    options.runtime = match model.runtime {
        None | Some(RuntimeName::Onnxruntime) => Runtime::OnnxRuntime,
        Some(RuntimeName::Openvino) => Runtime::OpenVino,
        Some(RuntimeName::Tensorrt) => Runtime::TensorRt,
    };
    options.processor = match model.cpu {
        None | Some(CpuName::Any) => Processor::Any,
        Some(CpuName::X86Vnni) => Processor::X86Vnni,
        Some(CpuName::Arm64) => Processor::Arm64,
    };
    options.weights_only = model.weights_only;
    options.without = model.without.iter().map(|name| technique(name)).collect::<Result<_, _>>()?;
    options.weights = match weights.kind {
        None | Some(WeightsName::Int8) => WeightType::Int8,
        Some(WeightsName::Int4) => WeightType::Int4,
        Some(other) => return Err(other.refused("a model takes int8 or int4")),
    };
    (options.block, options.min_sqnr, options.fast) = (blocks.block, model.min_sqnr, model.fast);
    (options.keep_float, options.report, options.run) =
        (model.keep_float, model.report, running.run());
    if let Some(export) = export {
        let result = pipeline::quantize_export(job, &export, &options)?;
        return summarize(&[], |sink| match files.format {
            Format::Table => quantized_export(&result, sink),
            Format::Json => result.write_json(sink),
        });
    }
    let result = pipeline::quantize(job, &options)?;
    let written = Vec::from_iter(options.report.as_deref().into_iter().chain([&*options.output]));
    summarize(&written, |sink| match files.format {
        Format::Table => quantization(&result, sink),
        Format::Json => result.write_json(sink),
    })
}

fn technique(name: &str) -> Result<Technique, Error> {
    let found = Technique::ALL.into_iter().find(|(_, known)| *known == name);
    let all = || Technique::ALL.map(|(_, name)| name).join(", ");
    found
        .map(|(technique, _)| technique)
        .ok_or_else(|| Error::Usage(format!("--without takes {}", all())))
}

pub(crate) fn compare(job: Job, args: CompareArgs) -> Result<(), Error> {
    let (data, _) = args.running.feeds(args.data).with_check(Vec::new())?;
    let data =
        data.ok_or(Error::Usage("two models need inputs to run on: add --data FEEDS".into()))?;
    let mut options =
        CompareModelsOptions::new(read_model(args.reference)?, read_model(args.other)?, data);
    if matches!(args.format, Format::Table) {
        options.format = comparison;
    }
    (options.run, options.output) = (args.running.run(), Some(destination(args.output)));
    pipeline::compare_models(job, &options).map(drop)
}
