//! `cargo xtask conformance`: builds testkit's runner and gives it a folder of vectors.

use std::path::{self, PathBuf};
use std::process;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::cross;
use crate::workspace::vectors;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of vector files [default: crates/testkit/vectors]
    dir: Option<PathBuf>,
    /// Run under QEMU as aarch64, with what `cargo xtask cross --install` sets up
    #[arg(long)]
    aarch64: bool,
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let mut runner = if args.aarch64 {
        cross::aarch64_conformance(sh)?
    } else {
        let build = Build::run(cmd!(sh, "cargo build -p testkit --bin conformance"))?;
        process::Command::new(build.binary("conformance")?)
    };
    let status = runner.arg(path::absolute(args.dir.clone().unwrap_or_else(vectors))?).status()?;
    if let Some(code) = status.code() {
        // The runner's count stays the last line.
        process::exit(code);
    }
    anyhow::bail!("the runner ended with {status}")
}
