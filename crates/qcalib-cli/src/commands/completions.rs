//! `qcalib completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::output::Sink;

pub(crate) fn run(shell: Shell) -> Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "qcalib", &mut script);
    Sink::open(None, &[])?.write(|out| out.write_all(&script))
}
