//! Builds `benches/devices` for WebAssembly and for a Cortex-M4.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::toolchain::{BARE_METAL, Toolchain, WASM, extract_packages};
use crate::workspace::tool_dir;

/// The crate as a WebAssembly module, or as a static library.
pub(crate) fn library(
    sh: &Shell,
    toolchain: &Toolchain,
    target: &str,
    options: &[&str],
) -> Result<PathBuf> {
    let kind = if target == WASM { "cdylib" } else { "staticlib" };
    let build = toolchain.cargo(sh, "rustc", target)?.args([
        "-p",
        "devices",
        "--lib",
        "--crate-type",
        kind,
    ]);
    let build = build.args(options).arg("--message-format=json-render-diagnostics");
    eprintln!("$ {build}");
    let file =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["filenames"][0].as_str()?.into());
    build.read()?.lines().rev().find_map(file).context("cargo built no library")
}

/// The crate, linked as the program of a Cortex-M4.
pub(crate) struct Firmware {
    library: PathBuf,
    program: PathBuf,
    linker: PathBuf,
}

impl Firmware {
    pub(crate) fn build(sh: &Shell, toolchain: &Toolchain, options: &[&str]) -> Result<Self> {
        let (library, linker) =
            (library(sh, toolchain, BARE_METAL, options)?, toolchain.linker(sh)?);
        let program = library.with_extension("elf");
        cmd!(
            sh,
            "{linker} -flavor gnu --gc-sections -T benches/devices/mps2.ld {library} -o {program}"
        )
        .run()?;
        Ok(Self { library, program, linker })
    }

    /// Starts it on QEMU's MPS2 board. Its command line is the value of `-append`.
    pub(crate) fn command(&self, sh: &Shell, install: bool) -> Result<Command> {
        let mut command = system_emulator(sh, install)?;
        command.args(["-machine", "mps2-an386", "-display", "none", "-nodefaults", "-semihosting"]);
        command.arg("-kernel").arg(&self.program);
        Ok(command)
    }

    /// The bytes of code and constants that `symbols` need, with all that they call.
    pub(crate) fn flash(&self, sh: &Shell, symbols: &[String]) -> Result<u64> {
        let Self { library, linker, .. } = self;
        let folder = sh.create_temp_dir()?;
        let (script, image) = (folder.path().join("flash.ld"), folder.path().join("flash.bin"));
        sh.write_file(
            &script,
            "SECTIONS { .text : { *(.text* .rodata* .data*) } /DISCARD/ : { *(.ARM.ex*) } }",
        )?;
        let roots = symbols.iter().map(|symbol| format!("--undefined={symbol}"));
        cmd!(sh, "{linker} -flavor gnu --gc-sections --oformat binary -T {script} {roots...} {library} -o {image}")
            .args(["--entry", &symbols[0]])
            .quiet()
            .run()?;
        Ok(image.metadata()?.len())
    }
}

/// The one on the path, or else Debian's. That is unpacked and not installed, since apt would
/// remove a `qemu-utils` of another version.
fn system_emulator(sh: &Shell, install: bool) -> Result<Command> {
    const NAME: &str = "qemu-system-arm";
    if which::which(NAME).is_ok() {
        return Ok(Command::new(NAME));
    }
    let root = tool_dir(NAME);
    let (program, libraries) =
        (root.join("usr/bin").join(NAME), root.join("usr/lib/x86_64-linux-gnu"));
    if !root.join("complete").exists() {
        ensure!(install, "not found: {NAME}. Install it, or run `cargo xtask cross --install`");
        let _inside = sh.push_dir(sh.create_dir(&root)?);
        let plan = cmd!(sh, "apt-get install --simulate --no-install-recommends {NAME}").read()?;
        let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        cmd!(sh, "apt-get download -qq {missing...}").run()?;
        extract_packages(sh)?;
        sh.write_file("complete", "")?;
    }
    let mut command = Command::new(program);
    let search = env::join_paths([&libraries, &root.join("lib/x86_64-linux-gnu")])?;
    command.env("LD_LIBRARY_PATH", search).env("QEMU_MODULE_DIR", libraries.join("qemu"));
    Ok(command)
}
