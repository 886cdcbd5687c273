//! `cargo xtask onnx`: sets up the scripts in `xtask/onnx`, which judge `qcalib-onnx`.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::python;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to check: our structs against ONNX's schema, ONNX's node tests, the built-in runner
    /// against ONNX Runtime, raised opsets, or mutated models
    #[arg(
        value_parser = ["schema", "nodes", "variants", "opsets", "mutations"],
        default_values = ["schema", "nodes", "variants", "opsets"],
    )]
    parts: Vec<String>,
    /// Only the cases whose names hold this, each with its verdict
    #[arg(long, default_value = "")]
    filter: String,
    /// For `schema`: more models to read and write back
    #[arg(long, value_name = "FILE", num_args = 1..)]
    models: Vec<PathBuf>,
    /// Use this interpreter instead of setting up an environment
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let Args { parts, filter, models, python } = args;
    let python = match python {
        Some(python) => path::absolute(python)?,
        None => python::with_onnxruntime(sh)?,
    };
    let driver =
        Build::run(cmd!(sh, "cargo build -p qcalib-onnx --all-features --example driver"))?
            .binary("driver")?;
    let models = &models.iter().map(path::absolute).collect::<Result<Vec<_>, _>>()?;
    let judge = |part: &String| {
        let script = cmd!(sh, "{python} xtask/onnx/main.py {part} {driver} {filter} {models...}");
        script.quiet().run().with_context(|| format!("`{part}` failed"))
    };
    // A failure does not keep the later parts from running.
    Vec::from_iter(parts.iter().map(judge)).into_iter().collect()
}
