//! The executables that a cargo command builds.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::Cmd;

/// The four libraries, lowest first.
pub(crate) const LIBRARIES: [&str; 4] = ["gi-intrinsics", "qkernels", "qstats", "qcalib"];

/// An executable of a build.
#[derive(Clone)]
pub(crate) struct Executable {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// The folder of its package, where cargo would run it if it is a test.
    pub(crate) package_dir: PathBuf,
    pub(crate) is_test: bool,
}

/// A finished build.
pub(crate) struct Build(pub(crate) Vec<Executable>);

impl Build {
    /// Runs a `cargo build` or `cargo test --no-run` command.
    pub(crate) fn run(command: Cmd) -> Result<Self> {
        eprintln!("$ {command}");
        let messages = command.arg("--message-format=json-render-diagnostics").read()?;
        let executable = |line| {
            let message: Value = serde_json::from_str(line).ok()?;
            Some(Executable {
                name: message["target"]["name"].as_str()?.to_owned(),
                path: message["executable"].as_str()?.into(),
                package_dir: PathBuf::from(message["manifest_path"].as_str()?).parent()?.to_owned(),
                is_test: message["profile"]["test"].as_bool()?,
            })
        };
        Ok(Self(messages.lines().filter_map(executable).collect()))
    }

    /// The path of the binary `name`.
    pub(crate) fn binary(&self, name: &str) -> Result<PathBuf> {
        let found = self.0.iter().find(|built| built.name == name && !built.is_test);
        Ok(found.with_context(|| format!("cargo built no binary `{name}`"))?.path.clone())
    }
}

/// `-p NAME` for each package.
pub(crate) fn select<'a>(packages: &[&'a str]) -> Vec<&'a str> {
    packages.iter().flat_map(|&package| ["-p", package]).collect()
}

/// What CI's steps select to share one build: another set of features would be built anew.
pub(crate) const WORKSPACE: [&str; 2] = ["--workspace", "--features=qcalib-py/module"];
