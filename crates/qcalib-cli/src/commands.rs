//! Turns each subcommand's arguments into its job's options.

use qcalib_pipeline::{
    self as pipeline, CalibrateOptions, CheckpointOptions, CheckpointWeights, CollectOptions,
    CompareOptions, CompressOptions, Error, Job, Source,
};

use crate::args::{
    CalibrateArgs, CollectArgs, CompareArgs, Format, QuantizeArgs, RangeFormat, SourceArgs,
    WeightsName,
};
#[cfg(feature = "model")]
use crate::model;
use crate::model_args::{ModelArgs, is_onnx};
use crate::running::RunningArgs;
use crate::table::{self, destination, summarize};

pub(crate) fn calibrate(job: Job, args: CalibrateArgs) -> Result<(), Error> {
    let (scheme, selection) = (args.scheme.scheme(&args.method)?, args.source.selection.build()?);
    let mut options = CalibrateOptions::new(source(args.source, &args.running)?);
    (options.scheme, options.selection, options.axis) = (scheme, selection, args.axis);
    options.keep_masks = args.filter.keep_masks;
    options.skip_non_finite = args.filter.skip_non_finite;
    options.format = match args.format {
        RangeFormat::Table => pipeline::RangeFormat::Custom(table::calibration),
        RangeFormat::Json => pipeline::RangeFormat::Json,
        RangeFormat::Onnxruntime => pipeline::RangeFormat::OnnxRuntime,
        RangeFormat::Tensorrt => pipeline::RangeFormat::TensorRt,
    };
    options.tensorrt_header = args.tensorrt_header;
    (options.output, options.report) = (Some(destination(args.output)), args.report);
    pipeline::calibrate(job, &options).map(drop)
}

pub(crate) fn collect(job: Job, args: CollectArgs) -> Result<(), Error> {
    let selection = args.source.selection.build()?;
    let mut options = CollectOptions::new(source(args.source, &args.running)?, args.output);
    (options.selection, options.skip_non_finite) = (selection, args.skip_non_finite);
    pipeline::collect(job, &options).map(drop)
}

pub(crate) fn quantize(job: Job, args: QuantizeArgs) -> Result<(), Error> {
    if is_onnx(&args.input) || args.model != ModelArgs::default() {
        return model::quantize(job, args);
    }
    args.running.ensure_unused("an ONNX model")?;
    if args.layout.is_some() {
        return compress(job, &args);
    }
    if args.block.is_some() || args.weights.is_some_and(|weights| weights != WeightsName::Int8) {
        let advice = "for a checkpoint, --weights and --block go with --layout compressed-tensors";
        return Err(Error::Usage(advice.into()));
    }
    let mut options = CheckpointOptions::new(&args.input, &args.output);
    (options.scheme, options.axis) = (args.scheme.scheme(&args.method)?, args.axis);
    options.selection = args.selection.build()?;
    let calibration = pipeline::quantize_checkpoint(job, &options)?;
    summarize(args.summary.as_deref(), &[&args.output], |sink| match args.format {
        Format::Table => table::calibration(&calibration, sink),
        Format::Json => calibration.write_json(sink),
    })
}

fn compress(job: Job, args: &QuantizeArgs) -> Result<(), Error> {
    let mut options = CompressOptions::new(&args.input, &args.output);
    options.weights = match args.weights {
        None | Some(WeightsName::Int8) => CheckpointWeights::Int8,
        Some(WeightsName::Int4) => CheckpointWeights::Int4,
        Some(WeightsName::Fp8) => CheckpointWeights::Fp8,
    };
    (options.block, options.head) = (args.block, args.head);
    options.selection = args.selection.build()?;
    let compressed = pipeline::compress_checkpoint(job, &options)?;
    summarize(args.summary.as_deref(), &[&args.output], |sink| match args.format {
        Format::Table => table::compressed(&compressed, sink),
        Format::Json => compressed.write_json(sink),
    })
}

pub(crate) fn compare(job: Job, args: CompareArgs) -> Result<(), Error> {
    if is_onnx(&args.reference) && is_onnx(&args.other) || !args.data.is_empty() {
        return model::compare(job, args);
    }
    args.running.ensure_unused("two ONNX models")?;
    let mut options = CompareOptions::new(args.reference, args.other);
    options.selection = args.selection.build()?;
    options.keep_masks = args.filter.keep_masks;
    options.skip_non_finite = args.filter.skip_non_finite;
    if matches!(args.format, Format::Table) {
        options.format = table::comparison;
    }
    options.output = Some(destination(args.output));
    pipeline::compare(job, &options).map(drop)
}

fn source(
    SourceArgs { inputs, model, .. }: SourceArgs,
    running: &RunningArgs,
) -> Result<Source, Error> {
    match model {
        None => running.ensure_unused("--model").map(|()| Source::Files(inputs)),
        #[cfg(feature = "model")]
        Some(path) => {
            let (feeds, run) = (running.feeds(inputs), running.run());
            Ok(Source::Model(pipeline::read_model(path)?, feeds, run))
        }
        #[cfg(not(feature = "model"))]
        Some(_) => Err(Error::Usage("--model needs a build with the `model` feature".into())),
    }
}

#[cfg(not(feature = "model"))]
mod model {
    use qcalib_pipeline::{Error, Job};

    pub(super) use self::quantize as compare;

    pub(super) fn quantize<A>(_: Job, _: A) -> Result<(), Error> {
        Err(Error::Usage("an ONNX model needs a build with the `model` feature".into()))
    }
}
