//! Counts the instructions that a program executes under QEMU, with `benches/devices/count.c`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::toolchain::{AARCH64, AARCH64_LIBRARIES, Toolchain};
use crate::workspace::tool_dir;

/// QEMU's models with plain NEON, with the dot product, and with i8mm.
pub(crate) const CPUS: [&str; 3] = ["cortex-a53", "neoverse-n1", "max"];

/// An aarch64 program that runs the steps of `benches/devices`.
pub(crate) struct Program {
    pub(crate) path: PathBuf,
    /// The root of its shared libraries.
    pub(crate) libraries: PathBuf,
}

impl Program {
    /// Ours, in a plain release build.
    pub(crate) fn ours(sh: &Shell, toolchain: &Toolchain) -> Result<Self> {
        let build = toolchain.cargo(sh, "build", AARCH64)?.args(["--release", "-p", "devices"]);
        Ok(Self {
            path: Build::run(build)?.binary("counted")?,
            libraries: AARCH64_LIBRARIES.into(),
        })
    }
}

/// What a program's steps took and gave, together.
pub(crate) struct Run {
    pub(crate) instructions: u64,
    pub(crate) output: Vec<u8>,
}

/// The compiled plugin.
pub(crate) struct Counter {
    pub(crate) plugin: PathBuf,
}

impl Counter {
    /// Whether this QEMU loads plugins. Debian 12's does; Debian 13's is static, and does not.
    pub(crate) fn is_supported(sh: &Shell) -> Result<bool> {
        Ok(cmd!(sh, "qemu-aarch64 -h").read()?.contains("-plugin"))
    }

    pub(crate) fn new(sh: &Shell) -> Result<Self> {
        let plugin = sh.create_dir(tool_dir("counter"))?.join("count.so");
        cmd!(sh, "cc -O2 -Wall -shared -fPIC benches/devices/count.c -o {plugin}").run()?;
        Ok(Self { plugin })
    }

    pub(crate) fn run(&self, program: &Program, cpu: &str, steps: &[String]) -> Result<Run> {
        self.emulate(program, cpu, steps, None)
    }

    /// The opcodes that [`run`](Self::run) counts.
    pub(crate) fn trace(
        &self,
        sh: &Shell,
        program: &Program,
        cpu: &str,
        steps: &[String],
    ) -> Result<Vec<u8>> {
        let folder = sh.create_temp_dir()?;
        let file = folder.path().join("trace");
        self.emulate(program, cpu, steps, Some(&file))?;
        Ok(sh.read_binary_file(file)?)
    }

    fn emulate(
        &self,
        program: &Program,
        cpu: &str,
        steps: &[String],
        trace: Option<&Path>,
    ) -> Result<Run> {
        let trace = trace.map(|file| format!(",trace={}", file.display())).unwrap_or_default();
        let mut command = Command::new("qemu-aarch64");
        command.arg("-L").arg(&program.libraries).args(["-cpu", &qemu_model(cpu)]);
        command.args(["-plugin", &format!("{}{trace}", self.plugin.display())]);
        let output =
            command.arg(&program.path).args(steps).output().context("cannot start QEMU")?;
        let log = String::from_utf8_lossy(&output.stderr);
        let counts = counts_in(&log)?;
        ensure!(output.status.success() && counts.len() == steps.len(), "{command:?}\n{log}");
        Ok(Run { instructions: counts.iter().sum(), output: output.stdout })
    }
}

/// The `-cpu` argument. The architected pointer signing of `max` is very slow to emulate.
pub(crate) fn qemu_model(cpu: &str) -> String {
    if cpu == "max" { "max,pauth-impdef=on".to_owned() } else { cpu.to_owned() }
}

/// The counts that the plugin printed.
pub(crate) fn counts_in(log: &str) -> Result<Vec<u64>> {
    let counts = log.lines().filter_map(|line| line.strip_prefix("instructions "));
    Ok(counts.map(str::parse).collect::<Result<_, _>>()?)
}
