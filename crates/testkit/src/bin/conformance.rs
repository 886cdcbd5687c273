//! Runs a folder of conformance vectors through the public API, on every back end of this CPU.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use conformance::{Machine, Runner};
use gi_intrinsics::Cpu;

fn main() -> Result<ExitCode> {
    let folder = env::args_os().nth(1).map(PathBuf::from).context("usage: conformance DIR")?;
    let mut cpus = testkit::backends();
    cpus.push(Cpu::detect().parallel());
    let machine =
        if env::var_os("QCALIB_EMULATED").is_some() { Machine::Emulated } else { Machine::Native };

    let mut runner = Runner::new(cpus, machine, |line| println!("{line}"));
    for file in testkit::samples::files_in(&folder, "json")? {
        let name = file.display().to_string();
        runner.run_file(&name, &fs::read(&file).with_context(|| format!("cannot read {name}"))?);
    }
    println!("{runner}");
    Ok(if runner.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
