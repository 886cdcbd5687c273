//! Maintainers' commands, run as `cargo xtask`. They spawn cargo and link none of the libraries.

mod bench;
mod cargo;
mod ci;
mod conformance;
mod counting;
mod cross;
mod devices;
mod huggingface;
mod onnx;
mod python;
mod quality;
mod target_features;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Maintainers' commands
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run everything that CI runs
    Ci(ci::Args),
    /// Test on emulated Arm and old x86 CPUs and in Node, and check other targets
    Cross(cross::Args),
    /// Run a folder of vectors through the public API on each back end
    Conformance(conformance::Args),
    /// Time our kernels beside their peers
    Bench(bench::Args),
    /// Judge our quantized models beside other tools'
    Quality(quality::Args),
    /// Check how ONNX models are read, run and rewritten
    Onnx(onnx::Args),
    /// Load our checkpoints in transformers, and compare our photos and sound with its
    Huggingface(huggingface::Args),
}

fn run(task: Task) -> Result<()> {
    let sh = workspace::shell()?;
    if matches!(task, Task::Ci(_) | Task::Cross(_) | Task::Conformance(_)) {
        // For the kernels alone, which run under emulators: see the workspace's manifest.
        sh.set_var("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    }
    match task {
        Task::Ci(args) => ci::run(&sh, &args),
        Task::Cross(args) => cross::run(&sh, &args),
        Task::Conformance(args) => conformance::run(&sh, &args),
        Task::Bench(args) => bench::run(&sh, &args),
        Task::Quality(args) => quality::run(&sh, &args),
        Task::Huggingface(args) => huggingface::run(&sh, &args),
        Task::Onnx(args) => onnx::run(&sh, &args),
    }
}

fn main() -> ExitCode {
    let result = run(Task::parse());
    result
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
