//! Where things are in the checkout.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use xshell::{Shell, cmd};

/// The root of the checkout.
pub(crate) fn root() -> &'static Path {
    // What `cargo run` says comes first: this binary may have been built for another checkout
    // that shares its target folder.
    static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()).into()
    });
    PACKAGE.parent().expect("xtask is a folder of the workspace")
}

/// The project's own conformance vectors.
pub(crate) fn vectors() -> PathBuf {
    root().join("crates/testkit/vectors")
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
