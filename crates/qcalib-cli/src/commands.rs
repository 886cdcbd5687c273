//! Turns each subcommand's arguments into its job's options.

use qcalib_pipeline::{
    self as pipeline, CalibrateOptions, CheckpointOptions, CollectOptions, CompareJob,
    CompareOptions, Error, Job, QuantizeJob, Source,
};

use crate::args::{CalibrateArgs, CollectArgs, CompareArgs, RangeFormat, SourceArgs};
use crate::given::{Given, flags};
use crate::language;
#[cfg(feature = "model")]
use crate::model;
use crate::quantize_args::{QuantizeArgs, flags_of};
use crate::running::{RunningArgs, TextArgs};
use crate::shared_args::{FilterArgs, Format, SelectionArgs};
use crate::table::{self, destination, summarize};

pub(crate) fn calibrate(job: Job, args: CalibrateArgs, given: &Given) -> Result<(), Error> {
    let scheme = args.scheme.scheme(pipeline::Method::default())?;
    let selection = args.source.selection.build()?;
    let mut options = CalibrateOptions::new(source(args.source, &args.running, given)?);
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

pub(crate) fn collect(job: Job, args: CollectArgs, given: &Given) -> Result<(), Error> {
    let selection = args.source.selection.build()?;
    let mut options = CollectOptions::new(source(args.source, &args.running, given)?, args.output);
    (options.selection, options.skip_non_finite) = (selection, args.skip_non_finite);
    pipeline::collect(job, &options).map(drop)
}

pub(crate) fn quantize(job: Job, args: QuantizeArgs, given: &Given) -> Result<(), Error> {
    let kind = args.job();
    given.allow_only(&flags_of(kind), kind.purpose())?;
    match kind {
        QuantizeJob::Model => model::quantize(job, args, given),
        QuantizeJob::Checkpoint => language::compress_checkpoint(job, args),
        QuantizeJob::Gguf => language::quantize_gguf(job, args),
        QuantizeJob::Plain => quantize_plain(job, args),
    }
}

fn quantize_plain(job: Job, args: QuantizeArgs) -> Result<(), Error> {
    let QuantizeArgs { files, plain, selection, .. } = args;
    let mut options = CheckpointOptions::new(&files.input, &files.output);
    options.scheme = plain.scheme.scheme(options.scheme.method)?;
    options.axis = plain.axis;
    options.selection = selection.build()?;
    let calibration = pipeline::quantize_checkpoint(job, &options)?;
    summarize(&[&files.output], |sink| match files.format {
        Format::Table => table::calibration(&calibration, sink),
        Format::Json => calibration.write_json(sink),
    })
}

pub(crate) fn compare(job: Job, args: CompareArgs, given: &Given) -> Result<(), Error> {
    let kind = CompareJob::of(&args.reference, &args.other, !args.data.is_empty());
    let unused = match kind {
        CompareJob::Models => [flags::<SelectionArgs>(), flags::<FilterArgs>()],
        CompareJob::LanguageModels => {
            let (mut running, text) = (flags::<RunningArgs>(), flags::<TextArgs>());
            running.retain(|flag| !text.contains(flag));
            [running, [flags::<SelectionArgs>(), flags::<FilterArgs>()].concat()]
        }
        CompareJob::Dumps => [flags::<RunningArgs>(), vec!["data".into()]],
    };
    given.refuse(&unused.concat(), kind.purpose())?;
    match kind {
        CompareJob::Models => model::compare(job, args),
        CompareJob::LanguageModels => language::compare(job, args),
        CompareJob::Dumps => compare_dumps(job, args),
    }
}

fn compare_dumps(job: Job, args: CompareArgs) -> Result<(), Error> {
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
    #[cfg_attr(not(feature = "model"), expect(unused_variables))] running: &RunningArgs,
    given: &Given,
) -> Result<Source, Error> {
    match model {
        None => {
            given.refuse(&flags::<RunningArgs>(), "reading tensor files, without --model")?;
            Ok(Source::Files(inputs))
        }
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

    use crate::given::Given;

    pub(super) fn quantize<A>(job: Job, args: A, _: &Given) -> Result<(), Error> {
        compare(job, args)
    }

    pub(super) fn compare<A>(_: Job, _: A) -> Result<(), Error> {
        Err(Error::Usage("an ONNX model needs a build with the `model` feature".into()))
    }
}
