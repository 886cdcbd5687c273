//! Maintainers' commands, run as `cargo xtask`. They spawn cargo and link none of the libraries.

mod ci;
mod python;
mod workspace;

use anyhow::Result;
use clap::Parser;

/// Maintainers' commands
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run everything that CI runs
    Ci,
}

fn main() -> Result<()> {
    let task = Task::parse();
    let sh = workspace::shell()?;
    match task {
        Task::Ci => ci::run(&sh),
    }
}
