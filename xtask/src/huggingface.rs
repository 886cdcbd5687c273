//! `cargo xtask huggingface`: sets up the scripts in `xtask/huggingface`, which compare us with
//! transformers.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::python;

/// One of each kind: plain, renamed, read directly, in parts, with experts, or cut as it loads.
const FAMILIES_IN_CI: [&str; 8] =
    ["llama", "vit", "t5", "gemma3", "mixtral", "llama4_text", "whisper", "nomic_bert"];
const PROCESSORS_IN_CI: [&str; 5] = ["CLIP", "ConvNext", "DPT", "Perceiver", "PPOCRV5ServerDet"];
/// PyPI's PyTorch for Linux brings gigabytes of CUDA, and conda-forge's none.
const FROM_CONDA: [&str; 2] = ["pytorch-cpu=2.13.0", "torchvision=0.28.0"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to compare
    part: Part,
    /// The families or the processors, such as `llama` or `CLIP`, which must be accepted
    /// [default: all]
    names: Vec<String>,
    /// Use this interpreter instead of setting up an environment
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// A tiny checkpoint of every family of models, quantized and loaded
    Families,
    /// The logits of each kind of decoder that we run, or of the model in a folder
    Decoders,
    /// Language models that were calibrated, and GGUF files, read back by others' code
    Calibrated,
    /// The pixels of every image processor
    Photos,
    /// The waveforms and the log-mel bands of sound
    Sound,
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let python = match &args.python {
        Some(python) => path::absolute(python)?,
        None => environment(sh)?,
    };
    let build = Build::run(match args.part {
        Part::Families | Part::Calibrated => cmd!(sh, "cargo build -p qcalib-cli"),
        Part::Decoders => cmd!(sh, "cargo build --release -p qcalib-llm --example logits"),
        Part::Photos => cmd!(sh, "cargo build -p qcalib-io --features photos --example pixels"),
        Part::Sound => cmd!(sh, "cargo build -p qcalib-io --features sound --example features"),
    })?;
    compare(sh, &python, args.part, &build, &Vec::from_iter(args.names.iter().map(|name| &**name)))
}

/// `build` has the command and the examples.
pub(crate) fn run_for_ci(sh: &Shell, build: &Build) -> Result<()> {
    let python = environment(sh)?;
    let parts: [(_, &[_]); 5] = [
        (Part::Families, &FAMILIES_IN_CI),
        (Part::Decoders, &[]),
        (Part::Calibrated, &[]),
        (Part::Photos, &PROCESSORS_IN_CI),
        (Part::Sound, &[]),
    ];
    // A failure does not keep the later parts from running.
    parts.map(|(part, names)| compare(sh, &python, part, build, names)).into_iter().collect()
}

fn environment(sh: &Shell) -> Result<PathBuf> {
    let requirements = "xtask/huggingface/requirements.txt";
    python::environment_with_conda(sh, "huggingface", requirements, &FROM_CONDA)
}

fn compare(sh: &Shell, python: &Path, part: Part, build: &Build, names: &[&str]) -> Result<()> {
    let (script, program) = match part {
        Part::Families => ("families", build.binary("qcalib")?),
        Part::Decoders => ("decoders", build.binary("logits")?),
        Part::Calibrated => ("calibrated", build.binary("qcalib")?),
        Part::Photos => ("photos", build.binary("pixels")?),
        Part::Sound => ("sound", build.binary("features")?),
    };
    cmd!(sh, "{python} xtask/huggingface/main.py {script} {program} {names...}")
        .run()
        .with_context(|| format!("`{script}` failed"))
}
