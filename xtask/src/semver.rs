//! Holds the libraries' public items to those of the release, with `cargo-semver-checks`.
//!
//! Their released source is kept as an archive, so that a checkout needs no history. Its manifests
//! leave out `testkit` and the rest of the workspace.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::{LIBRARIES, select};
use crate::workspace::{root, tool_dir};

const RELEASE: &str = "8777b2e";
const CHECKER: &str = "cargo-semver-checks@0.51.0";

pub(crate) fn check(sh: &Shell) -> Result<()> {
    let (checker, release) = (checker(sh)?, release(sh)?);
    // Whatever the versions say, only additions are allowed.
    let check = cmd!(sh, "{checker} semver-checks --release-type minor --all-features");
    // Its eight builds would each compile the same dependencies.
    let check = check.env("CARGO_BUILD_BUILD_DIR", tool_dir("semver-build"));
    Ok(check.args(select(&LIBRARIES)).arg("--baseline-root").arg(release).run()?)
}

fn release(sh: &Shell) -> Result<PathBuf> {
    // Hidden, or the search for today's manifests would find these too.
    let (dir, archive) = (tool_dir(".release"), root().join(format!("xtask/{RELEASE}.tar.gz")));
    let _inside = sh.push_dir(sh.create_dir(&dir)?);
    cmd!(sh, "tar -xzf {archive}").run()?;
    Ok(dir)
}

fn checker(sh: &Shell) -> Result<PathBuf> {
    let dir = tool_dir(CHECKER);
    let checker = dir.join(format!("bin/cargo-semver-checks{EXE_SUFFIX}"));
    if !checker.exists() {
        // It runs once, so optimizing it would cost far more time than it saves. Its own manifest
        // optimizes the dependencies even in a debug build.
        let profile = [
            "profile.dev.debug=false",
            "profile.dev.debug-assertions=false",
            "profile.dev.package.\"*\".opt-level=0",
            "profile.dev.package.\"*\".debug-assertions=false",
            "profile.dev.package.\"*\".overflow-checks=false",
        ];
        let profile = profile.into_iter().flat_map(|setting| ["--config", setting]);
        cmd!(sh, "cargo install {CHECKER} --locked --debug --root {dir} {profile...}").run()?;
    }
    Ok(checker)
}
