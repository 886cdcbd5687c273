//! `quantize` and `compare` of ONNX models: their options, and their results as tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qcalib_pipeline::text::{counted, decibels, listed, number};
use qcalib_pipeline::{
    self as pipeline, CheckedOn, CompareModelsOptions, Error, Job, ModelComparison, OutputFigures,
    Precision, Quantization, QuantizeOptions, Runtime, Sink, WeightType, read_model,
};

use crate::args::{CompareArgs, Format, QuantizeArgs, WeightsName};
use crate::model_args::RuntimeName;
use crate::running::RunningArgs;
use crate::table::{self, destination, sizes, summarize};

pub(crate) fn quantize(job: Job, args: QuantizeArgs) -> Result<(), Error> {
    if args.has_checkpoint_flags() {
        let flags = "--method, --axis, --type, --symmetric, --include and their like";
        return Err(Error::Usage(format!(
            "{flags} are for checkpoints: a model takes --keep-float and --runtime"
        )));
    }
    let QuantizeArgs { model, running, .. } = args;
    let mut options = QuantizeOptions::new(read_model(&args.input)?, args.output);
    options.data = feeds(&running, model.data);
    options.check =
        (!model.check.is_empty()).then(|| running.feeds(Vec::new()).with_data(model.check));
    options.runtime = match model.runtime {
        None | Some(RuntimeName::Onnxruntime) => Runtime::OnnxRuntime,
        Some(RuntimeName::Openvino) => Runtime::OpenVino,
        Some(RuntimeName::Tensorrt) => Runtime::TensorRt,
    };
    options.weights = match args.weights {
        None | Some(WeightsName::Int8) => WeightType::Int8,
        Some(WeightsName::Int4) => WeightType::Int4,
        Some(WeightsName::Fp8) => {
            return Err(Error::Usage(
                "--weights fp8 is for checkpoints: a model takes int8 or int4".into(),
            ));
        }
    };
    (options.block, options.min_sqnr, options.fast) = (args.block, model.min_sqnr, model.fast);
    (options.keep_float, options.report, options.run) =
        (model.keep_float, model.report, running.run());
    let result = pipeline::quantize(job, &options)?;
    let written = Vec::from_iter(options.report.as_deref().into_iter().chain([&*options.output]));
    summarize(args.summary.as_deref(), &written, |sink| match args.format {
        Format::Table => quantization(&result, sink),
        Format::Json => result.write_json(sink),
    })
}

pub(crate) fn compare(job: Job, args: CompareArgs) -> Result<(), Error> {
    if args.has_dump_flags() {
        return Err(Error::Usage(
            "--include, --exclude, --keep-masks and --skip-non-finite are for dumps, not models"
                .into(),
        ));
    }
    let data = feeds(&args.running, args.data);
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

/// `None` unless `--data` or `--input` names a file.
fn feeds(running: &RunningArgs, data: Vec<PathBuf>) -> Option<pipeline::FeedOptions> {
    let feeds = running.feeds(data);
    (!feeds.data.is_empty() || feeds.inputs.iter().any(|(_, source)| source.exists()))
        .then_some(feeds)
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
