//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use qcalib_pipeline::{Backend, CodeType, Cpu, Error, Scheme, Selection, method_by_name};

use crate::model_args::ModelArgs;
use crate::running::RunningArgs;

const EXAMPLES: &str = "\
Examples:
  qcalib quantize model.onnx --data feeds/ -o int8.onnx
  qcalib compare model.onnx int8.onnx --data other_feeds/
  qcalib calibrate dump/
  qcalib quantize model.safetensors -o model.int8.safetensors
  qcalib compare float_dump/ int8_dump/";

const CALIBRATE_EXAMPLES: &str = "\
Examples:
  qcalib calibrate dump/ --report report.html
  qcalib calibrate dump/ --method kl --format tensorrt -o calibration.cache
  qcalib calibrate weights.safetensors --axis 0 --symmetric --format json
  qcalib calibrate feeds/ --model model.onnx --format onnxruntime -o ranges.json";

const COLLECT_EXAMPLES: &str = "\
Examples:
  qcalib collect monday/ -o monday.qcal
  qcalib collect monday.qcal tuesday.qcal -o week.qcal
  qcalib calibrate week.qcal";

const QUANTIZE_EXAMPLES: &str = "\
Examples:
  qcalib quantize model.onnx --data feeds/ -o int8.onnx --report report.html
  qcalib quantize model.onnx --data photos/ --preprocess imagenet -o int8.onnx --min-sqnr 30
  qcalib quantize llm.onnx --data text.txt --tokenizer tokenizer.json --weights int4 -o int4.onnx
  qcalib quantize model.safetensors -o model.int8.safetensors --symmetric
  qcalib quantize checkpoint/ -o model.int8.safetensors --axis 1 --exclude '*embed*'
  qcalib quantize checkpoint/ --layout compressed-tensors --weights int4 -o int4/";

const COMPARE_EXAMPLES: &str = "\
Examples:
  qcalib compare model.onnx int8.onnx --data feeds/
  qcalib compare float_dump/ int8_dump/
  qcalib compare float.npz int8.npz --format json -o differences.json";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(qcalib completions bash)
  qcalib completions fish > ~/.config/fish/completions/qcalib.fish";

/// Takes a neural network from float to int8 and below, and shows what that costs
#[derive(Debug, Parser)]
#[command(name = "qcalib", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Choose a range for every tensor
    #[command(after_help = CALIBRATE_EXAMPLES)]
    Calibrate(CalibrateArgs),
    /// Save the tensors' histograms, to merge and calibrate later
    #[command(after_help = COLLECT_EXAMPLES)]
    Collect(CollectArgs),
    /// Quantize an ONNX model, or the weights of a checkpoint
    #[command(after_help = QUANTIZE_EXAMPLES)]
    Quantize(QuantizeArgs),
    /// Compare two ONNX models by their outputs, or two dumps tensor by tensor
    #[command(after_help = COMPARE_EXAMPLES)]
    Compare(CompareArgs),
    /// Print the completion script for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct RunArgs {
    /// Threads to use [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Instruction set to use [default: the best that this CPU has]
    #[arg(long, global = true, value_name = "NAME", value_parser = backend_parser())]
    pub(crate) backend: Option<Cpu>,
    /// Show where the time went, and every warning; twice for each tensor's time
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Show no notes, warnings or progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
}

fn backend_parser() -> impl TypedValueParser<Value = Cpu> {
    let names = Backend::ALL.iter().map(|backend| &*backend.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| Cpu::new(name.parse()?))
}

#[derive(Debug, Args)]
pub(crate) struct CalibrateArgs {
    #[command(flatten)]
    pub(crate) source: SourceArgs,
    /// How to choose a range
    #[arg(long, value_parser = method_parser(), default_value = "lp")]
    pub(crate) method: String,
    #[command(flatten)]
    pub(crate) scheme: SchemeArgs,
    /// One range for each index of this axis; -1 is the last
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(crate) axis: Option<isize>,
    #[command(flatten)]
    pub(crate) filter: FilterArgs,
    /// What to write
    #[arg(long, value_enum, default_value = "table")]
    pub(crate) format: RangeFormat,
    /// First line of a TensorRT cache. It must match the builder's version and calibrator
    /// [default: TRT-8601-EntropyCalibration2]
    #[arg(long, value_name = "LINE")]
    pub(crate) tensorrt_header: Option<String>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Also write a page with every tensor's histogram, worst first
    #[arg(long, value_name = "FILE.html")]
    pub(crate) report: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) running: RunningArgs,
}

#[derive(Debug, Args)]
pub(crate) struct CollectArgs {
    #[command(flatten)]
    pub(crate) source: SourceArgs,
    /// Count NaN and infinities instead of stopping at them
    #[arg(long)]
    pub(crate) skip_non_finite: bool,
    /// The file to write
    #[arg(short, long, value_name = "FILE.qcal")]
    pub(crate) output: PathBuf,
    #[command(flatten)]
    pub(crate) running: RunningArgs,
}

#[derive(Debug, Args)]
pub(crate) struct QuantizeArgs {
    /// An ONNX model; or a .safetensors, .npy or .npz file, a checkpoint's index, or its folder
    pub(crate) input: PathBuf,
    /// The file to write, or with --layout the folder
    #[arg(short, long, value_name = "PATH")]
    pub(crate) output: PathBuf,
    /// The type of the weights [default: int8]
    #[arg(long, value_enum, value_name = "TYPE")]
    pub(crate) weights: Option<WeightsName>,
    /// For int4: the weights that share a scale [default: 32]
    #[arg(long, value_name = "N")]
    pub(crate) block: Option<usize>,
    /// How to print what was lost
    #[arg(long, value_enum, default_value = "table")]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
    #[command(flatten, next_help_heading = "A checkpoint")]
    pub(crate) selection: SelectionArgs,
    /// How to choose a range
    #[arg(long, value_parser = method_parser(), default_value = "minmax")]
    pub(crate) method: String,
    #[command(flatten)]
    pub(crate) scheme: SchemeArgs,
    /// The axis of the channels; -1 is the last
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value = "0")]
    pub(crate) axis: isize,
    /// Write a folder that transformers loads
    #[arg(long, value_parser = ["compressed-tensors"])]
    #[arg(conflicts_with_all = ["method", "power", "percentile", "code_type", "reduce_range", "axis"])]
    pub(crate) layout: Option<String>,
    /// With --layout: quantize the output head too
    #[arg(long, requires = "layout")]
    pub(crate) head: bool,
    /// The file that takes the summary, if it is not to be printed.
    #[arg(skip)]
    pub(crate) summary: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) running: RunningArgs,
}

#[cfg(feature = "model")]
impl QuantizeArgs {
    pub(crate) fn has_checkpoint_flags(&self) -> bool {
        let SchemeArgs { power, percentile, symmetric, code_type, reduce_range } = self.scheme;
        let is_plain = (&*self.method, self.axis, code_type) == ("minmax", 0, CodeType::I8);
        !is_plain
            || power.or(percentile).is_some()
            || self.layout.is_some()
            || symmetric
            || reduce_range
            || self.selection != SelectionArgs::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum WeightsName {
    Int8,
    Int4,
    /// For checkpoints only
    Fp8,
}

#[derive(Debug, Args)]
pub(crate) struct CompareArgs {
    /// The original: an ONNX model; or a .safetensors, .npy or .npz file, a checkpoint's index, or
    /// a folder
    pub(crate) reference: PathBuf,
    /// The model to judge, or the values under the same names
    pub(crate) other: PathBuf,
    /// For models: files or folders of inputs to run both on
    #[arg(long, value_name = "FEEDS", num_args = 1..)]
    pub(crate) data: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
    #[command(flatten)]
    pub(crate) filter: FilterArgs,
    /// What to write
    #[arg(long, value_enum, default_value = "table")]
    pub(crate) format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) running: RunningArgs,
}

#[cfg(feature = "model")]
impl CompareArgs {
    pub(crate) fn has_dump_flags(&self) -> bool {
        let FilterArgs { keep_masks, skip_non_finite } = self.filter;
        keep_masks || skip_non_finite || self.selection != SelectionArgs::default()
    }
}

/// Where activations come from.
#[derive(Debug, Args)]
pub(crate) struct SourceArgs {
    /// .safetensors, .npy, .npz or .qcal files, a checkpoint's index, or folders of them. Tensors
    /// of one name are batches of one tensor. With --model: its feeds, which may be photos or text
    #[arg(value_name = "INPUT", required_unless_present = "named_inputs")]
    pub(crate) inputs: Vec<PathBuf>,
    /// Run this model on each input file, and take its float inputs and node outputs
    #[arg(long, value_name = "FILE.onnx")]
    pub(crate) model: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

/// Which tensors to work on.
#[derive(Clone, Debug, Default, PartialEq, Args)]
pub(crate) struct SelectionArgs {
    /// Take only tensors whose whole name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out tensors whose whole name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
}

impl SelectionArgs {
    pub(crate) fn build(&self) -> Result<Selection, Error> {
        Selection::new(&self.include, &self.exclude)
    }
}

/// Which values to leave out.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct FilterArgs {
    /// Treat attention masks, such as -1e9, as ordinary values
    #[arg(long)]
    pub(crate) keep_masks: bool,
    /// Leave out NaN and infinities instead of stopping at them
    #[arg(long)]
    pub(crate) skip_non_finite: bool,
}

/// The method's parameters and the codes to map to.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct SchemeArgs {
    /// For lp: the power of the error to minimise, from 1 to 8
    #[arg(long, value_name = "P")]
    power: Option<f64>,
    /// For percentile: the share of values to keep [default: 99.999]
    #[arg(long, value_name = "PERCENT")]
    percentile: Option<f64>,
    /// Centre the range on zero
    #[arg(long)]
    pub(crate) symmetric: bool,
    /// The integer type
    #[arg(long = "type", value_name = "TYPE", value_parser = type_parser(), default_value = "i8")]
    pub(crate) code_type: CodeType,
    /// Use half of the codes, for CPUs whose 8-bit products can saturate
    #[arg(long)]
    pub(crate) reduce_range: bool,
}

impl SchemeArgs {
    pub(crate) fn scheme(&self, method: &str) -> Result<Scheme, Error> {
        let mut scheme = Scheme::default();
        scheme.method = method_by_name(method, self.power, self.percentile)?;
        (scheme.symmetric, scheme.reduce_range) = (self.symmetric, self.reduce_range);
        scheme.code_type = self.code_type;
        Ok(scheme)
    }
}

fn method_parser() -> PossibleValuesParser {
    let methods = [
        ("guarded", "Least squared error, but reluctant to clip values that pile up at an end"),
        ("lp", "Least error to the power --power; without that, the same as guarded"),
        ("mse", "Least squared error"),
        ("minmax", "The extremes: clips nothing"),
        ("kl", "Least divergence between the histograms before and after"),
        ("percentile", "Clips a fixed share of the values"),
    ];
    methods.map(|(name, help)| PossibleValue::new(name).help(help)).into()
}

fn type_parser() -> impl TypedValueParser<Value = CodeType> {
    PossibleValuesParser::new(["i8", "u8"]).try_map(|name| name.parse())
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum RangeFormat {
    /// For people
    Table,
    /// Ranges, scales, statistics and warnings
    Json,
    /// ONNX Runtime's calibration cache
    Onnxruntime,
    /// TensorRT's calibration cache; implies --symmetric
    Tensorrt,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}
