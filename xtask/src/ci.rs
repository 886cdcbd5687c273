//! `cargo xtask ci`: every check that a change must pass.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use comfy_table::{Table, presets};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::cargo::{Build, WORKSPACE};
use crate::workspace::tracked_files;
use crate::{cross, huggingface, python, quality, target_features};

/// The most crates that a user of `qkernels` alone has to build, proc macros apart.
const MOST_QKERNELS_CRATES: usize = 10;

/// The command's features are these crates' own, so linting it lints them with each.
const LINTED_WITH_THE_COMMAND: [&str; 2] = ["qcalib-io", "qcalib-pipeline"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The steps to run [default: all]
    steps: Vec<Step>,
    /// Leave out a step
    #[arg(long, value_name = "STEP")]
    skip: Vec<Step>,
    /// Set up what the cross step is missing
    #[arg(long)]
    install: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    /// rustfmt
    Fmt,
    /// ruff and mypy
    Python,
    /// The number of crates that qkernels brings
    Dependencies,
    /// Clippy on all targets and features
    Clippy,
    /// Clippy on each published crate with no feature, and with each one alone
    Features,
    /// rustdoc, with warnings as errors
    Doc,
    /// `cargo test --workspace`, with ONNX Runtime's library at hand
    Test,
    /// The models that the command writes, in ONNX Runtime
    Models,
    /// A few checkpoints, photos and sounds, in transformers
    Huggingface,
    /// The tests of the Python package
    Package,
    /// The tests of the benchmark's own rules
    Benches,
    /// A search for vector code that lost its target features
    TargetFeatures,
    /// `cargo xtask cross`
    Cross,
}

/// Runs all the steps, also after one has failed, and ends with a table of them.
pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let steps = if args.steps.is_empty() { Step::value_variants() } else { &args.steps };
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN).set_header(["Step", "Result", "Seconds"]);
    let mut failed = Vec::new();
    for &step in steps.iter().filter(|step| !args.skip.contains(step)) {
        let name = step.to_possible_value().context("a hidden step")?.get_name().to_owned();
        let start = Instant::now();
        let result = if matches!(step, Step::TargetFeatures | Step::Cross) && !cross::IS_SUPPORTED {
            "skipped: needs Linux on x86-64"
        } else if matches!(step, Step::Models | Step::Huggingface | Step::Package) && cfg!(windows)
        {
            "skipped: needs Unix"
        } else if let Err(error) = run_step(sh, step, args.install) {
            eprintln!("{name}: {error:#}");
            failed.push(name.clone());
            "FAILED"
        } else {
            "ok"
        };
        table.add_row([name, result.to_owned(), start.elapsed().as_secs().to_string()]);
    }
    println!("\n{table}");
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn run_step(sh: &Shell, step: Step, install: bool) -> Result<()> {
    let command = match step {
        Step::Fmt => cmd!(sh, "cargo fmt --all --check"),
        Step::Python => return lint_python(sh),
        Step::Dependencies => return count_qkernels_crates(sh),
        Step::Clippy => {
            // Clippy links nothing, so the minutes of C that one peer compiles are left out.
            let host = cmd!(sh, "rustc --print host-tuple").read()?;
            cmd!(sh, "cargo clippy --locked --workspace --all-targets --all-features")
                .args(["--config", &format!("target.{host}.numkong.rustc-link-lib=[]")])
                .args(["--", "-D", "warnings"])
        }
        Step::Features => return lint_features(sh),
        Step::Doc => cmd!(sh, "cargo doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
        Step::Test => cmd!(sh, "cargo test {WORKSPACE...}")
            .env("ORT_DYLIB_PATH", python::onnxruntime_library(sh)?),
        Step::Models => {
            let tested = Build::run(cmd!(sh, "cargo test --no-run {WORKSPACE...}"))?;
            let (python, driver) = (python::with_onnxruntime(sh)?, tested.binary("driver")?);
            cmd!(sh, "{python} xtask/onnx/main.py schema {driver}").arg("").run()?;
            return quality::run_for_ci(sh, tested.binary("qcalib")?);
        }
        Step::Huggingface => {
            let tested = Build::run(cmd!(sh, "cargo test --no-run {WORKSPACE...}"))?;
            return huggingface::run_for_ci(sh, &tested);
        }
        Step::Package => cmd!(sh, "cargo test {WORKSPACE...} --test python -- --ignored")
            .env("QCALIB_PYTHON", python::with_onnxruntime(sh)?),
        Step::Benches => cmd!(sh, "cargo test -p benches --lib --no-default-features"),
        Step::TargetFeatures => return target_features::check(sh),
        Step::Cross => return cross::run(sh, &cross::Args::for_ci(install)),
    };
    Ok(command.run()?)
}

fn lint_python(sh: &Shell) -> Result<()> {
    let python = python::environment(sh, "lint", "xtask/lint-requirements.txt")?;
    let files = tracked_files(sh, "*.py")?;
    cmd!(sh, "{python} -m ruff check").args(&files).run()?;
    cmd!(sh, "{python} -m ruff format --check").args(&files).run()?;
    // Each outermost folder is one program, whose modules import each other by their bare names.
    let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
    let is_outermost = |folder: &Path| !folder.ancestors().skip(1).any(|up| folders.contains(up));
    for folder in folders.iter().filter(|folder| is_outermost(folder) && !folder.ends_with("tests"))
    {
        cmd!(sh, "{python} -m mypy {folder}").run()?;
    }
    Ok(())
}

fn count_qkernels_crates(sh: &Shell) -> Result<()> {
    let tree =
        cmd!(sh, "cargo tree -p qkernels --edges no-dev,no-proc-macro --prefix none").read()?;
    let crates: BTreeSet<&str> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    println!("qkernels brings {} crates, itself included", crates.len());
    ensure!(crates.len() <= MOST_QKERNELS_CRATES, "more than {MOST_QKERNELS_CRATES}: {crates:#?}");
    Ok(())
}

fn lint_features(sh: &Shell) -> Result<()> {
    let metadata: Value =
        serde_json::from_str(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    for package in packages.iter().filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().context("no name")?;
        if LINTED_WITH_THE_COMMAND.contains(&name) {
            continue;
        }
        let features = package["features"].as_object().context("no features")?.keys();
        // The clippy step has them all at once.
        let each = features.map(String::as_str).filter(|feature| *feature != "default");
        for features in [""].into_iter().chain(each) {
            cmd!(
                sh,
                "cargo clippy -p {name} --no-default-features --features={features} -- -D warnings"
            )
            .run()?;
        }
    }
    Ok(())
}
