//! Runs the tests and the conformance vectors in Node, and the vectors on a Cortex-M4.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::emulation::{Line, count_passed, execute};
use crate::cargo::{Build, select};
use crate::devices::{Firmware, library};
use crate::toolchain::{Toolchain, WASM};
use crate::workspace::{root, vectors};

const WITH_VECTORS: [&str; 2] = ["--features", "conformance"];

/// The libraries above these have no code of their own for a back end, and the vectors cover them.
pub(super) const TESTED_IN_NODE: [&str; 2] = ["gi-intrinsics", "qkernels"];

pub(super) fn in_node(
    sh: &Shell,
    toolchain: &Toolchain,
    libraries: &[&str],
    with_vectors: bool,
) -> Line {
    let node = |module: &PathBuf| {
        let mut node = Command::new("node");
        node.arg(root().join("benches/devices/node.mjs")).arg(module);
        node
    };
    checked("wasm32 in Node", "simd128", |covered| {
        let mut done = Vec::new();
        if !libraries.is_empty() {
            let build = toolchain.cargo(sh, "test", WASM)?.args(["--no-run", "--tests"]);
            let tests = Build::run(build.args(select(libraries)))?.0;
            for test in &tests {
                execute(&mut node(&test.path), &test.name, covered)?;
            }
            // libtest prints nothing on this target, so there is no count of tests.
            done.push(format!("{} test binaries", tests.len()));
        }
        if with_vectors {
            let module = library(sh, toolchain, WASM, &WITH_VECTORS)?;
            done.push(check_vectors(node(&module).args(vector_files(sh)?), covered)?);
        }
        Ok(done.join(", "))
    })
}

pub(super) fn on_cortex_m4(sh: &Shell, toolchain: &Toolchain, install: bool) -> Line {
    checked("cortex-m4", "scalar", |covered| {
        let firmware = Firmware::build(sh, toolchain, &WITH_VECTORS)?;
        check_vectors(
            firmware.command(sh, install)?.args(["-append", &vector_files(sh)?.join(" ")]),
            covered,
        )
    })
}

/// The line of a `check`, which must cover these `backends`.
fn checked(
    target: &str,
    backends: &str,
    check: impl FnOnce(&mut BTreeSet<String>) -> Result<String>,
) -> Line {
    let mut covered = BTreeSet::new();
    let result = check(&mut covered);
    let covered = Vec::from_iter(covered).join("; ");
    let result = result.and_then(|done| {
        ensure!(covered == backends, "should cover {backends}");
        Ok(done)
    });
    Line { target: target.to_owned(), covered, result }
}

/// Their names within their folder.
fn vector_files(sh: &Shell) -> Result<Vec<String>> {
    let files = sh.read_dir(vectors())?;
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    Ok(names.filter(|name| name.ends_with(".json")).map(str::to_owned).collect())
}

fn check_vectors(runner: &mut Command, covered: &mut BTreeSet<String>) -> Result<String> {
    let printed = execute(runner.current_dir(vectors()), "conformance", covered)?;
    ensure!(count_passed(&printed)? > 0, "no vector ran");
    Ok(format!("vectors: {}", printed.lines().last().unwrap_or_default()))
}
