//! Python environments, set up on demand under `target/tools`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace::tool_dir;

/// The interpreter of the environment `name`, which holds the packages of a `requirements` file.
///
/// The environment is built at first use, and again when that file changes.
pub(crate) fn environment(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    let dir = tool_dir(&format!("python-{name}"));
    let (system, python) = if cfg!(windows) {
        ("python", dir.join("Scripts/python.exe"))
    } else {
        ("python3", dir.join("bin/python"))
    };
    let wanted = sh.read_file(requirements)?;
    // Written last, so that an interrupted set-up starts again.
    let stamp = dir.join("requirements.txt");
    if !python.exists() || sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        cmd!(sh, "{system} -m venv --clear {dir}")
            .run()
            .context("Python 3.11 or later with venv is needed (Debian: python3-venv)")?;
        cmd!(sh, "{python} -m pip install --quiet --no-compile -r {requirements}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(python)
}
