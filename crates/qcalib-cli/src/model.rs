//! `quantize` and `compare` of ONNX models: their options, and their results as tables.

use std::collections::BTreeMap;

use qcalib_pipeline::text::{counted, decibels, listed, number};
use qcalib_pipeline::{
    self as pipeline, CheckedOn, CompareModelsOptions, Error, Job, ModelComparison, OutputFigures,
    Precision, Quantization, QuantizeOptions, Runtime, Sink, WeightType, read_model,
};

use crate::allocator::keep_freed_memory;
use crate::args::CompareArgs;
use crate::given::{Given, flags};
use crate::model_args::RuntimeName;
use crate::quantize_args::{QuantizeArgs, WeightsName};
use crate::running::FeedArgs;
use crate::shared_args::Format;
use crate::table::{self, destination, sizes, summarize};

pub(crate) fn quantize(job: Job, args: QuantizeArgs, given: &Given) -> Result<(), Error> {
    let QuantizeArgs { files, weights, model, running, .. } = args;
    let (data, check) = running.feeds(model.data).with_check(model.check)?;
    if data.is_none() && check.is_none() {
        given.refuse(&flags::<FeedArgs>(), "quantizing a model without --data")?;
    }
    let mut options = QuantizeOptions::new(read_model(&files.input)?, files.output);
    (options.data, options.check) = (data, check);
    options.runtime = match model.runtime {
        None | Some(RuntimeName::Onnxruntime) => Runtime::OnnxRuntime,
        Some(RuntimeName::Openvino) => Runtime::OpenVino,
        Some(RuntimeName::Tensorrt) => Runtime::TensorRt,
    };
    options.weights = match weights.kind {
        None | Some(WeightsName::Int8) => WeightType::Int8,
        Some(WeightsName::Int4) => WeightType::Int4,
        Some(WeightsName::Fp8) => {
            return Err(Error::Usage(
                "--weights fp8 is for checkpoints: a model takes int8 or int4".into(),
            ));
        }
    };
    (options.block, options.min_sqnr, options.fast) = (weights.block, model.min_sqnr, model.fast);
    (options.keep_float, options.report, options.run) =
        (model.keep_float, model.report, running.run());
    keep_freed_memory();
    let result = pipeline::quantize(job, &options)?;
    let written = Vec::from_iter(options.report.as_deref().into_iter().chain([&*options.output]));
    summarize(&written, |sink| match files.format {
        Format::Table => quantization(&result, sink),
        Format::Json => result.write_json(sink),
    })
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
    keep_freed_memory();
    pipeline::compare_models(job, &options).map(drop)
}

fn quantization(result: &Quantization, sink: &mut Sink) -> Result<(), Error> {
    let runs = counted(result.runs, "feed");
    let mut footer = vec![sizes(result.bytes_before, result.bytes_after)];
    footer.push(match result.checked_on {
        Some(CheckedOn::Calibration) => {
            format!("figures are from the calibration data, {runs}: --check takes others")
        }
        Some(_) => format!("figures are from the --check data, {runs}"),
        None => "the result was not run: --check takes feeds to run it on".into(),
    });
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for layer in &result.layers {
        let form = match (layer.weights, layer.activations) {
            (Precision::Float, _) => "in float".into(),
            (weights, Precision::Float) => format!("in float with {} weights", weights.name()),
            _ => String::from("in int8"),
        };
        alike.entry((layer.reason.as_deref(), form)).or_default().push(&layer.name);
    }
    footer.extend(alike.into_iter().map(|((reason, form), names)| {
        let layers = counted(names.len(), "layer");
        reason.map_or(format!("{layers} {form}"), |why| {
            format!("{layers} {form} ({why}): {}", listed(names))
        })
    }));
    outputs(&result.outputs, &footer, sink)
}

fn comparison(result: &ModelComparison, sink: &mut Sink) -> Result<(), Error> {
    let mut footer = vec![format!(
        "{}, on {}",
        sizes(result.bytes_before, result.bytes_after),
        counted(result.runs, "feed")
    )];
    if !result.parting.is_empty() {
        footer.extend([String::new(), "The models part at:".into()]);
        footer.extend(
            result.parting.iter().map(|(name, sqnr)| format!("{:>9}  {name}", decibels(*sqnr))),
        );
    }
    outputs(&result.outputs, &footer, sink)
}

fn outputs(outputs: &[OutputFigures], footer: &[String], sink: &mut Sink) -> Result<(), Error> {
    let rows = outputs.iter().map(|output| {
        let [sqnr, cosine, kld] = [
            output.sqnr.map(decibels),
            output.cosine.map(|x| format!("{x:.6}")),
            output.kld.map(number),
        ]
        .map(|figure| figure.unwrap_or("-".into()));
        [output.name.clone(), sqnr, cosine, format!("{:.1}%", 100.0 * output.top1), kld]
    });
    if outputs.is_empty() {
        table::lines(sink, footer)
    } else if outputs.iter().any(|output| output.kld.is_some()) {
        table::write(sink, ["output", "SQNR", "cosine", "top-1", "KLD"], rows, footer)
    } else {
        let rows = rows.map(|[name, sqnr, cosine, top1, _]| [name, sqnr, cosine, top1]);
        table::write(sink, ["output", "SQNR", "cosine", "top-1"], rows, footer)
    }
}
