//! The flags of `quantize`, and which of them each of its three jobs takes.

use std::path::PathBuf;

use clap::{Args, Id, ValueEnum};
use qcalib_pipeline::{Layout, QuantizeJob};

use crate::given::flags;
use crate::model_args::ModelArgs;
use crate::running::RunningArgs;
use crate::shared_args::{Format, SchemeArgs, SelectionArgs};

#[derive(Debug, Args)]
pub(crate) struct QuantizeArgs {
    #[command(flatten)]
    pub(crate) files: FileArgs,
    #[command(flatten)]
    pub(crate) weights: WeightArgs,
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
        QuantizeJob::of(&self.files.input, &self.files.output, layout, !self.model.data.is_empty())
    }
}

/// The sets of flags that a job takes.
pub(crate) fn flags_of(job: QuantizeJob) -> Vec<Vec<Id>> {
    let (files, layout) = (flags::<FileArgs>(), flags::<LayoutArgs>());
    match job {
        QuantizeJob::Model => {
            vec![files, flags::<WeightArgs>(), flags::<ModelArgs>(), flags::<RunningArgs>()]
        }
        QuantizeJob::Checkpoint => {
            vec![
                files,
                layout,
                flags::<WeightArgs>(),
                flags::<CheckpointArgs>(),
                flags::<SelectionArgs>(),
            ]
        }
        QuantizeJob::Plain => vec![files, layout, flags::<PlainArgs>(), flags::<SelectionArgs>()],
    }
}

/// What every job reads, writes and prints.
#[derive(Debug, Args)]
pub(crate) struct FileArgs {
    /// An ONNX model, or a folder that Optimum wrote; or a .safetensors, .npy or .npz file, a checkpoint's index, or its folder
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
    /// The type of the weights [default: int8]
    #[arg(long = "weights", value_enum, value_name = "TYPE")]
    pub(crate) kind: Option<WeightsName>,
    /// For int4: the weights that share a scale [default: 32]
    #[arg(long, value_name = "N")]
    pub(crate) block: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum WeightsName {
    Int8,
    Int4,
    /// For checkpoints only
    Fp8,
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
