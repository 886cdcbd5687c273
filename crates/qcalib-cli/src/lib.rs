//! The `qcalib` command: arguments, tables, progress bars and exit codes.
//!
//! The jobs themselves are `qcalib-pipeline`'s.

#![forbid(unsafe_code)]

#[cfg(feature = "model")]
mod allocator;
mod args;
mod commands;
mod console;
mod given;
mod language;
mod language_table;
#[cfg(feature = "model")]
mod model;
mod model_args;
#[cfg(feature = "model")]
mod model_table;
mod quantize_args;
mod running;
mod shared_args;
mod signals;
mod table;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches};
use qcalib_pipeline::{Cpu, Error, Job, Sink};
use rayon::ThreadPoolBuilder;

use crate::args::{Cli, Command};
use crate::console::Console;
use crate::given::Given;

/// Runs the command, once in a process, and returns its exit status. The first argument is its name.
#[doc(hidden)]
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    match parse(args).map(|(cli, given)| signals::watching(|| run(cli, &given))) {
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

fn parse(args: impl IntoIterator<Item = OsString>) -> Result<(Cli, Given), clap::Error> {
    let mut command = Cli::command();
    let matches = command.try_get_matches_from_mut(args)?;
    Ok((Cli::from_arg_matches(&matches)?, Given::new(&command, &matches)))
}

fn run(Cli { command, run }: Cli, given: &Given) -> Result<(), Error> {
    let console = Console::new(run.quiet, run.verbose);
    let pool = ThreadPoolBuilder::new().num_threads(run.threads.map_or(0, usize::from));
    pool.use_current_thread().build_global().map_err(|cause| {
        Error::Limit(format!("cannot start the threads: ask for fewer with --threads: {cause}"))
    })?;
    let cpu = run.backend.unwrap_or_else(Cpu::detect);
    tracing::info!(backend = %cpu.backend(), threads = rayon::current_num_threads());
    let job = Job::new(cpu, &console);
    match command {
        Command::Calibrate(args) => commands::calibrate(job, args, given),
        Command::Collect(args) => commands::collect(job, args, given),
        Command::Quantize(args) => commands::quantize(job, args, given),
        Command::Compare(args) => commands::compare(job, args, given),
        Command::Completions { shell } => {
            // The generator panics if its writer fails, as a closed pipe does.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "qcalib", &mut script);
            Ok(Sink::standard_output().write(|out| out.write_all(&script))?)
        }
    }
}
