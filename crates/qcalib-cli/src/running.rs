//! The flags of every subcommand that runs a model.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use qcalib_pipeline::Error;
#[cfg(feature = "model")]
use qcalib_pipeline::{FeedOptions, RunOptions, Runner};

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Running a model")]
pub(crate) struct RunningArgs {
    /// Take an input from a file or folder of its own, or from the array of that name in the
    /// feeds; may be repeated
    #[arg(long = "input", value_name = "NAME=SOURCE", value_parser = named_input)]
    named_inputs: Vec<(String, PathBuf)>,
    /// Samples in one run [default: what the model fixes, or else 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// For photos: a Hugging Face preprocessor_config.json, or the word imagenet
    #[arg(long, value_name = "FILE.json|imagenet")]
    preprocess: Option<PathBuf>,
    /// For text: the model's tokenizer
    #[arg(long, value_name = "tokenizer.json")]
    tokenizer: Option<PathBuf>,
    /// For text: the most tokens in a sample [default: what the model or the tokenizer says]
    #[arg(long, value_name = "N")]
    max_length: Option<NonZeroUsize>,
    /// Who runs the model [default: builtin]
    #[arg(long, value_enum)]
    runner: Option<RunnerName>,
    /// The most memory that one run may ask for, such as 512M or 8G
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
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
    /// Fails if one of the flags was given. `model` says how to name a model.
    pub(crate) fn ensure_unused(&self, model: &str) -> Result<(), Error> {
        if *self == Self::default() {
            return Ok(());
        }
        let flags = "--input, --batch-size, --preprocess, --tokenizer, --runner and --max-…";
        Err(Error::Usage(format!("{flags} are for running a model: they go with {model}")))
    }

    #[cfg(feature = "model")]
    pub(crate) fn feeds(&self, data: Vec<PathBuf>) -> FeedOptions {
        let mut feeds = FeedOptions::new(data);
        (feeds.inputs, feeds.batch_size) = (self.named_inputs.clone(), self.batch_size);
        feeds.preprocess = self.preprocess.clone().map(Into::into);
        (feeds.tokenizer, feeds.max_length) = (self.tokenizer.clone(), self.max_length);
        feeds
    }

    #[cfg(feature = "model")]
    pub(crate) fn run(&self) -> RunOptions {
        let mut run = RunOptions::default();
        if self.runner == Some(RunnerName::Onnxruntime) {
            run.runner = Runner::OnnxRuntime;
        }
        let limits = &mut run.limits;
        limits.memory = self.max_memory.unwrap_or(limits.memory);
        limits.nesting = self.max_nesting.unwrap_or(limits.nesting);
        limits.loop_steps = self.max_loop_steps.unwrap_or(limits.loop_steps);
        run
    }
}

fn named_input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts =
        text.split_once('=').filter(|(name, source)| !name.is_empty() && !source.is_empty());
    parts.map(|(name, source)| (name.into(), source.into())).ok_or("expected NAME=SOURCE")
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|&u| u == unit.trim_end_matches(['I', 'B']));
    let bytes = power.and_then(|power| digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power)));
    bytes.ok_or("expected a whole number, with K, M, G or T for powers of 1024")
}
