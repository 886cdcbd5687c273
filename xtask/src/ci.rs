//! `cargo xtask ci`: every check that a change must pass.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use comfy_table::{Table, presets};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::workspace::tracked_files;
use crate::{cross, python, target_features};

/// The most crates that a user of `qkernels` alone has to build, proc macros apart.
const MOST_QKERNELS_CRATES: usize = 10;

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
    /// Clippy on every combination of each published crate's features
    Features,
    /// rustdoc, with warnings as errors
    Doc,
    /// `cargo test --workspace`
    Test,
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
        Step::Features => return lint_feature_combinations(sh),
        Step::Doc => cmd!(sh, "cargo doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
        Step::Test => cmd!(sh, "cargo test --workspace"),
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
    // Each folder is one program, whose modules import each other by their bare names.
    for folder in files.iter().filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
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

fn lint_feature_combinations(sh: &Shell) -> Result<()> {
    let metadata: Value =
        serde_json::from_str(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    for package in packages.iter().filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().context("no name")?;
        let features = package["features"].as_object().context("no features")?.keys();
        let mut combinations = vec![String::new()];
        for feature in features.filter(|feature| *feature != "default") {
            let with_it: Vec<String> =
                combinations.iter().map(|others| format!("{others}{feature},")).collect();
            combinations.extend(with_it);
        }
        for features in combinations {
            cmd!(
                sh,
                "cargo clippy -p {name} --no-default-features --features={features} -- -D warnings"
            )
            .run()?;
        }
    }
    Ok(())
}
