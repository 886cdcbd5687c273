//! The `qcalib` command: arguments, tables, progress bars and exit codes.
//!
//! The jobs themselves are `qcalib-pipeline`'s.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod console;
#[cfg(feature = "model")]
mod model;
mod model_args;
mod running;
mod table;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use qcalib_pipeline::{Cpu, Error, Job, Progress, Sink};
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

use crate::args::{Cli, Command, RunArgs};
use crate::console::Console;

/// Runs the command, once in a process, and returns its exit status. The first argument is its name.
#[doc(hidden)]
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    match Cli::try_parse_from(args).map(run) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) if error.is_closed_pipe() => 0,
        Ok(Err(error)) => {
            console::say("error", &error.to_string());
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
        // Bad usage, the help or the version.
        Err(answer) => {
            let _ = answer.print();
            if answer.use_stderr() { 2 } else { 0 }
        }
    }
}

/// Runs a job for the Python package, on threads of its own. What `quantize` would print is written
/// to `summary`.
#[doc(hidden)]
pub fn call(args: Vec<OsString>, progress: &dyn Progress, summary: PathBuf) -> Result<(), Error> {
    let Cli { mut command, run } = Cli::try_parse_from(args).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
        Error::Usage(Vec::from_iter(cause.map(str::trim)).join(" "))
    })?;
    if let Command::Quantize(args) = &mut command {
        args.summary = Some(summary);
    }
    pool(&run).build().map_err(no_threads)?.install(|| dispatch(command, &run, progress))
}

fn run(Cli { command, run }: Cli) -> Result<(), Error> {
    let console = Console::new(run.quiet, run.verbose);
    pool(&run).use_current_thread().build_global().map_err(no_threads)?;
    dispatch(command, &run, &console)
}

fn pool(run: &RunArgs) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(run.threads.map_or(0, usize::from))
}

fn no_threads(cause: ThreadPoolBuildError) -> Error {
    Error::Limit(format!("cannot start the threads: ask for fewer with --threads: {cause}"))
}

fn dispatch(command: Command, run: &RunArgs, progress: &dyn Progress) -> Result<(), Error> {
    let cpu = run.backend.unwrap_or_else(Cpu::detect);
    tracing::info!(backend = %cpu.backend(), threads = rayon::current_num_threads());
    let job = Job::new(cpu, progress);
    match command {
        Command::Calibrate(args) => commands::calibrate(job, args),
        Command::Collect(args) => commands::collect(job, args),
        Command::Quantize(args) => commands::quantize(job, args),
        Command::Compare(args) => commands::compare(job, args),
        Command::Completions { shell } => {
            // The generator panics if its writer fails, as a closed pipe does.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "qcalib", &mut script);
            Ok(Sink::standard_output().write(|out| out.write_all(&script))?)
        }
    }
}
