//! The flags of `quantize`, and which of them each of its jobs takes.

use std::path::PathBuf;

use clap::{Args, Id, ValueEnum};
use qcalib_pipeline::{Error, Layout, QuantizeJob};

use crate::given::flags;
use crate::model_args::ModelArgs;
use crate::running::{RunningArgs, TextArgs};
use crate::shared_args::{Format, SchemeArgs, SelectionArgs};

#[derive(Debug, Args)]
pub(crate) struct QuantizeArgs {
    #[command(flatten)]
    pub(crate) files: FileArgs,
    #[command(flatten)]
    pub(crate) weights: WeightArgs,
    #[command(flatten)]
    pub(crate) blocks: BlockArgs,
    #[command(flatten)]
    pub(crate) feeds: DataArgs,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
    #[command(flatten, next_help_heading = "A checkpoint")]
    layout: LayoutArgs,
    #[command(flatten)]
    pub(crate) checkpoint: CheckpointArgs,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
    #[command(flatten, next_help_heading = "Bare codes and scales")]
    pub(crate) plain: PlainArgs,
    #[command(flatten)]
    pub(crate) running: RunningArgs,
}

impl QuantizeArgs {
    pub(crate) fn job(&self) -> QuantizeJob {
        let layout = self.layout.name.map(|name| match name {
            LayoutName::CompressedTensors => Layout::CompressedTensors,
            LayoutName::Plain => Layout::Plain,
        });
        QuantizeJob::of(&self.files.input, &self.files.output, layout, !self.feeds.data.is_empty())
    }
}

/// The sets of flags that a job takes.
pub(crate) fn flags_of(job: QuantizeJob) -> Vec<Vec<Id>> {
    let (files, weights, blocks) =
        (flags::<FileArgs>(), flags::<WeightArgs>(), flags::<BlockArgs>());
    let (data, text) = (flags::<DataArgs>(), flags::<TextArgs>());
    let (layout, selection) = (flags::<LayoutArgs>(), flags::<SelectionArgs>());
    match job {
        QuantizeJob::Model => {
            vec![files, weights, blocks, data, flags::<ModelArgs>(), flags::<RunningArgs>()]
        }
        QuantizeJob::Checkpoint => {
            vec![files, weights, blocks, data, text, layout, selection, flags::<CheckpointArgs>()]
        }
        QuantizeJob::Gguf => vec![files, weights, data, text, selection],
        QuantizeJob::Plain => vec![files, layout, selection, flags::<PlainArgs>()],
    }
}

/// What every job reads, writes and prints.
#[derive(Debug, Args)]
pub(crate) struct FileArgs {
    /// An ONNX model, or a folder that Optimum wrote; a GGUF file; or a .safetensors, .npy or .npz file, a checkpoint's index, or its folder
    pub(crate) input: PathBuf,
    /// The file to write, or for a checkpoint or a folder of models the folder
    #[arg(short, long, value_name = "PATH")]
    pub(crate) output: PathBuf,
    /// How to print what was lost
    #[arg(long, value_enum, default_value = "table")]
    pub(crate) format: Format,
}

#[derive(Debug, Args)]
pub(crate) struct WeightArgs {
    /// The type of the weights: int8 or int4; for a checkpoint also fp8; for GGUF one of llama.cpp's
    /// [default: int8, or q8_0]
    #[arg(long = "weights", value_enum, value_name = "TYPE", ignore_case = true)]
    pub(crate) kind: Option<WeightsName>,
}

#[derive(Debug, Args)]
pub(crate) struct BlockArgs {
    /// For int4: the weights that share a scale [default: 32]
    #[arg(long, value_name = "N")]
    pub(crate) block: Option<usize>,
}

#[derive(Debug, Args)]
pub(crate) struct DataArgs {
    /// Files or folders of inputs to calibrate on: arrays, photos, sound or text. Without them,
    /// only the matrix products of an ONNX model run in integers
    #[arg(long, value_name = "FEEDS", num_args = 1..)]
    pub(crate) data: Vec<PathBuf>,
    /// Other inputs to check the result on [default: a part of --data, which is held out]
    #[arg(long, value_name = "FEEDS", num_args = 1..)]
    pub(crate) check: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum WeightsName {
    Int8,
    Int4,
    Fp8,
    #[value(name = "q8_0")]
    Q8,
    #[value(name = "q4_0")]
    Q4,
    #[value(name = "iq4_nl")]
    Iq4Nl,
    #[value(name = "q4_k_m")]
    Q4Km,
}

impl WeightsName {
    /// The error for a job that takes only `others`.
    pub(crate) fn refused(self, others: &str) -> Error {
        let name = self.to_possible_value().expect("none is hidden");
        let home = match self {
            Self::Int8 | Self::Int4 => "ONNX models and checkpoints",
            Self::Fp8 => "checkpoints",
            Self::Q8 | Self::Q4 | Self::Iq4Nl | Self::Q4Km => "GGUF files",
        };
        Error::Usage(format!("--weights {} is for {home}: {others}", name.get_name()))
    }
}

#[derive(Debug, Args)]
struct LayoutArgs {
    /// The form in which to write it [default: compressed-tensors, if it has a config.json]
    #[arg(long = "layout", value_enum, value_name = "LAYOUT")]
    name: Option<LayoutName>,
}

#[derive(Debug, Args)]
pub(crate) struct CheckpointArgs {
    /// Quantize the output head too
    #[arg(long)]
    pub(crate) head: bool,
    /// Go on where transformers is not known to load the result
    #[arg(long)]
    pub(crate) force: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LayoutName {
    /// A folder that transformers loads
    CompressedTensors,
    /// One file of bare codes and scales, for your own engine
    Plain,
}

#[derive(Debug, Args)]
pub(crate) struct PlainArgs {
    #[command(flatten)]
    pub(crate) scheme: SchemeArgs,
    /// The axis of the channels; -1 is the last
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value = "0")]
    pub(crate) axis: isize,
}
