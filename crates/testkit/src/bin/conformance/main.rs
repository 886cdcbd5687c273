//! Runs a folder of conformance vectors through the public API, on every back end of this CPU.
//!
//! `vectors/README.md` describes the format.

mod case;
mod expected;
mod ops;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, panic};

use anyhow::{Context, Result, anyhow, bail};
use gi_intrinsics::Cpu;
use serde_json::Value;

use crate::case::{Case, Failure};

fn main() -> Result<ExitCode> {
    let folder = env::args_os().nth(1).map(PathBuf::from).context("usage: conformance DIR")?;
    let files = testkit::samples::files_in(&folder, "json")?;
    let mut cpus = testkit::backends();
    cpus.push(Cpu::detect().parallel());

    let (mut passed, mut failed) = (0, 0);
    let mut record = |place: String, result: Result<()>| match result {
        Ok(()) => passed += 1,
        Err(error) => {
            println!("FAILED {}", format!("{place}: {error:#}").escape_debug());
            failed += 1;
        }
    };
    for file in files {
        match cases_in(&file) {
            Ok(cases) => {
                for (index, case) in cases.iter().enumerate() {
                    let name = case["name"].as_str().map_or(format!("case {index}"), str::to_owned);
                    record(format!("{}: {name}", file.display()), check(Case(case), &cpus));
                }
            }
            Err(error) => record(file.display().to_string(), Err(error)),
        }
    }
    println!("{passed} passed, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn cases_in(file: &Path) -> Result<Vec<Value>> {
    let mut content: Value = serde_json::from_slice(&fs::read(file)?)?;
    match content.get_mut("cases").map(Value::take) {
        Some(Value::Array(cases)) if !cases.is_empty() => Ok(cases),
        _ => bail!("the file has no list of `cases`"),
    }
}

/// Checks every form of the case's operation on each of `cpus`, the last of which is the best.
fn check(case: Case, mut cpus: &[Cpu]) -> Result<()> {
    let op = case.text("op")?;
    let wants_error = case.field("expected")? == "error";
    let mut forms = ops::forms(op).with_context(|| format!("unknown op `{op}`"))?;
    if case.is_long() {
        forms = &forms[..1];
        // Emulation is too slow for more. Each vector back end is some emulated CPU's best.
        if env::var_os("QCALIB_EMULATED").is_some() {
            cpus = &cpus[cpus.len() - 1..];
        }
    }
    for &cpu in cpus {
        for (index, form) in forms.iter().enumerate() {
            let outcome = panic::catch_unwind(|| form(cpu, case));
            match outcome.unwrap_or_else(|_| Err(anyhow!("panicked").into())) {
                Ok(_) if wants_error => Err(anyhow!("gave a result, not an error")),
                Ok(output) => expected::check(case, &output),
                Err(Failure::Refused(_)) if wants_error => Ok(()),
                Err(Failure::Refused(reason)) => Err(anyhow!("gave an error: {reason}")),
                Err(Failure::Broken(error)) => Err(error),
            }
            .with_context(|| {
                format!("{} (form {} of {})", cpu.backend(), index + 1, forms.len())
            })?;
        }
    }
    Ok(())
}
