//! The flags of every subcommand that runs a model.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use qcalib_pipeline::TextOptions;
use qcalib_pipeline::text::parse_bytes;
#[cfg(feature = "model")]
use qcalib_pipeline::{FeedOptions, RunOptions, Runner};

#[derive(Debug, Args)]
#[command(next_help_heading = "Running a model")]
pub(crate) struct RunningArgs {
    #[command(flatten)]
    feeds: FeedArgs,
    #[command(flatten)]
    runner: RunnerArgs,
}

/// How feeds are read.
#[derive(Debug, Args)]
pub(crate) struct FeedArgs {
    /// Take an input from a file or folder of its own, or from the array of that name in the
    /// feeds; may be repeated
    #[arg(long = "input", value_name = "NAME=SOURCE", value_parser = named_input)]
    named_inputs: Vec<(String, PathBuf)>,
    /// Samples in one run [default: what the model fixes, or else 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// For photos or sound: a Hugging Face preprocessor_config.json, or the word imagenet
    /// [default: the one near the model]
    #[arg(long, value_name = "FILE.json|imagenet")]
    preprocess: Option<PathBuf>,
    #[command(flatten)]
    text: TextArgs,
}

/// How text becomes tokens.
#[derive(Debug, Args)]
pub(crate) struct TextArgs {
    /// For text: the model's tokenizer [default: the one near the model, or in it]
    #[arg(long, value_name = "tokenizer.json")]
    tokenizer: Option<PathBuf>,
    /// The most tokens of a text, or samples of a waveform [default: what the model or the
    /// tokenizer says]
    #[arg(long, value_name = "N")]
    max_length: Option<NonZeroUsize>,
}

/// Who runs a model, and within which limits.
#[derive(Debug, Args)]
pub(crate) struct RunnerArgs {
    /// Who runs the model [default: builtin]
    #[arg(long, value_enum)]
    runner: Option<RunnerName>,
    /// The most memory that one run may ask for, such as 512M or 8G
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    max_memory: Option<u64>,
    /// How deep If, Loop, Scan and functions may be nested
    #[arg(long, value_name = "N")]
    max_nesting: Option<usize>,
    /// The most steps that the loops of one run may take
    #[arg(long, value_name = "N")]
    max_loop_steps: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum RunnerName {
    /// Needs nothing else
    Builtin,
    /// The ONNX Runtime library that ORT_DYLIB_PATH names
    Onnxruntime,
}

impl RunningArgs {
    pub(crate) fn text(&self, data: Vec<PathBuf>, check: Vec<PathBuf>) -> TextOptions {
        let mut text = TextOptions::default();
        (text.data, text.check) = (data, check);
        text.tokenizer = self.feeds.text.tokenizer.clone();
        text.max_length = self.feeds.text.max_length;
        text
    }
}

#[cfg(feature = "model")]
impl RunningArgs {
    pub(crate) fn feeds(&self, data: Vec<PathBuf>) -> FeedOptions {
        let flags = &self.feeds;
        let mut feeds = FeedOptions::new(data);
        feeds.inputs = flags.named_inputs.clone();
        feeds.batch_size = flags.batch_size;
        feeds.preprocess = flags.preprocess.clone().map(Into::into);
        feeds.tokenizer = flags.text.tokenizer.clone();
        feeds.max_length = flags.text.max_length;
        feeds
    }

    pub(crate) fn run(&self) -> RunOptions {
        let flags = &self.runner;
        let mut run = RunOptions::default();
        if flags.runner == Some(RunnerName::Onnxruntime) {
            run.runner = Runner::OnnxRuntime;
            // It hands a large model over in a temporary folder.
            crate::signals::gather_temporary_files();
        }
        let limits = &mut run.limits;
        limits.memory = flags.max_memory.unwrap_or(limits.memory);
        limits.nesting = flags.max_nesting.unwrap_or(limits.nesting);
        limits.loop_steps = flags.max_loop_steps.unwrap_or(limits.loop_steps);
        run
    }
}

fn named_input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts =
        text.split_once('=').filter(|(name, source)| !name.is_empty() && !source.is_empty());
    parts.map(|(name, source)| (name.into(), source.into())).ok_or("expected NAME=SOURCE")
}
