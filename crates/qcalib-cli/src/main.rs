//! The `qcalib` command. Data flows one way: read, collect, choose, measure, write.
//!
//! All arithmetic on tensors is the libraries'. The command owns files, threads and words.

#![deny(unsafe_code)]

mod args;
mod calibration;
mod commands;
mod console;
mod contain;
mod gather;
mod input;
mod limits;
mod measure;
#[cfg(feature = "model")]
mod model;
mod output;
mod pairs;
mod quantizer;
mod report;
mod source;
mod text;
mod threads;
mod warnings;

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use qcalib::Cpu;

use crate::args::{Cli, Command};
use crate::console::Console;

/// What every step of a command needs to know.
#[derive(Clone, Copy, Debug)]
struct Job {
    /// Without threads of its own: the command spreads whole tensors over the pool.
    cpu: Cpu,
    console: Console,
}

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    console::error(&error);
    ExitCode::FAILURE
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn run(Cli { command, run }: Cli) -> Result<()> {
    let job = Job {
        cpu: run.backend.unwrap_or_else(Cpu::detect),
        console: Console::start(run.quiet, run.verbose),
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(run.threads.map_or(0, usize::from))
        .use_current_thread()
        .build_global()
        .context("cannot start the threads: ask for fewer with --threads")?;
    tracing::info!(backend = %job.cpu.backend(), threads = rayon::current_num_threads());
    match command {
        Command::Calibrate(args) => commands::calibrate::run(job, args),
        Command::Collect(args) => commands::collect::run(job, &args),
        Command::Quantize(args) => commands::quantize::run(job, &args),
        Command::Compare(args) => commands::compare::run(job, &args),
        Command::Completions { shell } => commands::completions::run(shell),
    }
}
