//! Where things are in the checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// The root of the checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// The folder for a tool or a download that is set up on demand and then kept.
pub(crate) fn tool_dir(name: &str) -> PathBuf {
    root().join("target").join("tools").join(name)
}

/// A shell whose commands run in the root of the checkout.
pub(crate) fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// The files that match a git `pattern` and are not ignored, relative to the root.
pub(crate) fn tracked_files(sh: &Shell, pattern: &str) -> Result<Vec<PathBuf>> {
    let listing = cmd!(sh, "git ls-files --cached --others --exclude-standard {pattern}").read()?;
    Ok(listing.lines().map(PathBuf::from).filter(|file| sh.path_exists(file)).collect())
}
