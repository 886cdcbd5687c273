//! `cargo xtask cross`: the libraries on CPUs and targets that this machine is not.

mod counts;
mod devices;
mod emulation;

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use comfy_table::{Table, presets};
use xshell::{Shell, cmd};

use self::emulation::{AARCH64_MODELS, Line, Model, Suite, X86_MODELS};
use crate::cargo::{Build, LIBRARIES, select};
use crate::toolchain::{self, AARCH64, BARE_METAL, LINTED_TARGETS, Toolchain, WASM};

/// Whether this machine can do it: the emulators and the cross linker are Debian's for x86-64.
pub(crate) const IS_SUPPORTED: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Set up the missing toolchains and Debian packages
    #[arg(long)]
    install: bool,
    /// Run only the tests whose names contain this, and no conformance vectors or ranges
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Test only this library, and run no conformance vectors or ranges
    #[arg(short, long, value_parser = LIBRARIES)]
    package: Option<String>,
    /// Run only the conformance vectors and ranges
    #[arg(long, conflicts_with_all = ["test", "package"])]
    no_tests: bool,
    /// Use conda-forge's Rust 1.94 even where rustup has the targets
    #[arg(long)]
    conda: bool,
    /// Take the x86 tests from the build of `cargo test --workspace`
    #[arg(skip)]
    reuse_workspace_build: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Tests, conformance and ranges under QEMU's cortex-a53, neoverse-n1 and max
    Aarch64,
    /// The instructions of a few kernels on those CPUs
    Counts,
    /// Tests, conformance and ranges under QEMU's SSE2, Nehalem, SandyBridge and Haswell models
    X86,
    /// Tests and conformance in Node, with SIMD128
    Wasm32,
    /// Conformance on an emulated Cortex-M4, and clippy without `std`
    BareMetal,
    /// Clippy for aarch64, macOS, Windows and wasm32
    Clippy,
}

impl Part {
    fn rust_targets(self) -> &'static [&'static str] {
        match self {
            Self::Aarch64 | Self::Counts => &[AARCH64],
            Self::Wasm32 => &[WASM],
            Self::X86 => &[],
            Self::BareMetal => &[BARE_METAL],
            Self::Clippy => &LINTED_TARGETS,
        }
    }

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Aarch64 | Self::Counts => &["qemu-aarch64", toolchain::AARCH64_LINKER],
            Self::X86 => &["qemu-x86_64"],
            Self::Wasm32 => &["node"],
            Self::BareMetal | Self::Clippy => &[],
        }
    }
}

impl Args {
    /// Everything, after the workspace's tests have been built.
    pub(crate) fn for_ci(install: bool) -> Self {
        Self { install, reuse_workspace_build: true, ..Self::default() }
    }

    fn parts(&self) -> &[Part] {
        match (&self.parts[..], self.has_end_to_end() && !self.no_tests) {
            ([], true) => Part::value_variants(),
            ([], false) => &[Part::Aarch64, Part::X86],
            (parts, _) => parts,
        }
    }

    /// Whether the conformance vectors and ranges are run.
    fn has_end_to_end(&self) -> bool {
        self.test.is_none() && self.package.is_none()
    }

    /// The libraries whose tests are run.
    fn libraries(&self) -> Vec<&str> {
        let wanted = |name: &&str| self.package.as_ref().is_none_or(|package| package == name);
        LIBRARIES.into_iter().filter(|name| !self.no_tests && wanted(name)).collect()
    }

    /// The cargo subcommand and its arguments that build what is run.
    fn build(&self) -> (&str, Vec<&str>) {
        if self.no_tests {
            return ("build", vec!["-p", "testkit", "--bins"]);
        }
        // testkit's tests bring its binaries with them.
        let mut packages = self.libraries();
        packages.extend(self.has_end_to_end().then_some("testkit"));
        ("test", [select(&packages), vec!["--no-run", "--all-features", "--tests"]].concat())
    }
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let start = Instant::now();
    let toolchain = prepare(sh, args)?;
    let mut lines = Vec::new();
    for &part in args.parts() {
        match part {
            Part::Aarch64 => {
                let (subcommand, selection) = args.build();
                let build = Build::run(toolchain.cargo(sh, subcommand, AARCH64)?.args(selection))?;
                lines.extend(emulate(sh, args, &build, &AARCH64_MODELS)?);
            }
            Part::X86 => lines.extend(emulate(sh, args, &build_native(sh, args)?, &X86_MODELS)?),
            Part::Counts => lines.push(counts::check(sh, &toolchain)),
            Part::Wasm32 => {
                ensure!(args.test.is_none(), "tests in Node cannot be chosen by name");
                let mut libraries = args.libraries();
                libraries.retain(|name| devices::TESTED_IN_NODE.contains(name));
                lines.push(devices::in_node(sh, &toolchain, &libraries, args.has_end_to_end()));
            }
            Part::BareMetal => {
                lines.push(lint(
                    sh,
                    &toolchain,
                    BARE_METAL,
                    &["--no-default-features", "-p", "devices", "--lib"],
                ));
                lines.push(devices::on_cortex_m4(sh, &toolchain, args.install));
            }
            Part::Clippy => lines.extend(
                LINTED_TARGETS.map(|target| lint(sh, &toolchain, target, &["--all-features"])),
            ),
        }
    }

    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN).set_header([
        "Target",
        "Back ends covered",
        "Result",
    ]);
    for Line { target, covered, result } in &lines {
        let result = result
            .as_ref()
            .map_or_else(|error| format!("FAILED: {error}"), |done| format!("ok: {done}"));
        table.add_row([target, covered, &result]);
    }
    println!("\n{}, {} s\n\n{table}", toolchain.version(sh)?, start.elapsed().as_secs());
    println!(
        "Skipped: AVX-512 and VNNI, which QEMU lacks. `cargo test` runs them on a CPU that has them."
    );
    ensure!(lines.iter().all(|line| line.result.is_ok()), "a cross check failed");
    Ok(())
}

/// The command that starts the conformance runner as aarch64.
pub(crate) fn aarch64_conformance(sh: &Shell) -> Result<Command> {
    let toolchain = prepare(sh, &Args { parts: vec![Part::Aarch64], ..Args::default() })?;
    let build =
        toolchain.cargo(sh, "build", AARCH64)?.args(["-p", "testkit", "--bin", "conformance"]);
    Ok(AARCH64_MODELS[0].command(&Build::run(build)?.binary("conformance")?))
}

fn prepare(sh: &Shell, args: &Args) -> Result<Toolchain> {
    ensure!(IS_SUPPORTED, "cross checks need Linux on x86-64");
    let needs = |of: fn(Part) -> &'static [&'static str]| -> Vec<&str> {
        args.parts().iter().flat_map(|&part| of(part)).copied().collect()
    };
    let programs = toolchain::require_programs(sh, &needs(Part::programs), args.install);
    let toolchain = Toolchain::find(sh, &needs(Part::rust_targets), args.install, args.conda);
    match (programs, toolchain) {
        (Err(first), Err(second)) => anyhow::bail!("{first:#}\n{second:#}"),
        (programs, toolchain) => programs.and(toolchain),
    }
}

fn build_native(sh: &Shell, args: &Args) -> Result<Build> {
    let workspace = ("test", [&["--no-run"][..], &crate::cargo::WORKSPACE].concat());
    let (subcommand, selection) = if args.reuse_workspace_build { workspace } else { args.build() };
    Build::run(cmd!(sh, "cargo {subcommand} {selection...}"))
}

fn emulate(sh: &Shell, args: &Args, build: &Build, models: &[Model]) -> Result<Vec<Line>> {
    // The native build gives the ranges to compare with.
    let native = args.has_end_to_end().then(|| build_native(sh, args)).transpose()?;
    Ok(Suite::new(build, &args.libraries(), args.test.clone(), native.as_ref())?.run(models))
}

fn lint(sh: &Shell, toolchain: &Toolchain, target: &str, features: &[&str]) -> Line {
    let clippy = || {
        let command = toolchain.cargo(sh, "clippy", target)?.args(select(&LIBRARIES));
        let status = command.args(features).args(["--", "-D", "warnings"]).run();
        ensure!(status.is_ok(), "clippy, see above");
        Ok(format!("clippy {}", features.join(" ")))
    };
    Line { target: target.to_owned(), covered: "none: not run".to_owned(), result: clippy() }
}
