//! `cargo xtask ci`: every check that a change must pass.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::python;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let python = python::environment(sh, "lint", "xtask/lint-requirements.txt")?;
    cmd!(sh, "{python} -m ruff check").run()?;
    Ok(())
}
