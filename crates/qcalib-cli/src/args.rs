//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use qcalib_pipeline::{Backend, Cpu};

use crate::quantize_args::QuantizeArgs;
use crate::running::RunningArgs;
use crate::shared_args::{FilterArgs, Format, SchemeArgs, SelectionArgs};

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
  qcalib quantize checkpoint/ --layout plain -o model.int8.safetensors --axis 1 --exclude '*embed*'
  qcalib quantize checkpoint/ --data text.txt --weights int4 -o int4/
  qcalib quantize f16.gguf --data text.txt --weights q4_k_m -o q4_k_m.gguf";

const COMPARE_EXAMPLES: &str = "\
Examples:
  qcalib compare model.onnx int8.onnx --data feeds/
  qcalib compare f16.gguf q4_k_m.gguf --data text.txt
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
    /// Quantize an ONNX model, a GGUF file, or the weights of a checkpoint
    #[command(after_help = QUANTIZE_EXAMPLES)]
    Quantize(QuantizeArgs),
    /// Compare two models by their outputs, or two dumps tensor by tensor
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
pub(crate) struct CompareArgs {
    /// The original: an ONNX model; a GGUF file; or a .safetensors, .npy or .npz file, a checkpoint's index, or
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

/// Where activations come from.
#[derive(Debug, Args)]
pub(crate) struct SourceArgs {
    /// .safetensors, .npy, .npz or .qcal files, a checkpoint's index, or folders of them. Tensors
    /// of one name are batches of one tensor. With --model: its feeds, which may be photos,
    /// sound or text
    #[arg(value_name = "INPUT", required_unless_present = "named_inputs")]
    pub(crate) inputs: Vec<PathBuf>,
    /// Run this model on each input file, and take its float inputs and node outputs
    #[arg(long, value_name = "FILE.onnx")]
    pub(crate) model: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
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
