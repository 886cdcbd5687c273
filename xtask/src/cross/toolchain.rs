//! Finds or installs what cross builds need: Rust's targets, QEMU and a linker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;
use xshell::{Cmd, Shell, cmd};

use crate::workspace::{root, tool_dir};

pub(super) const AARCH64: &str = "aarch64-unknown-linux-gnu";
pub(super) const AARCH64_LINKER: &str = "aarch64-linux-gnu-gcc";
pub(super) const BARE_METAL: &str = "thumbv7em-none-eabihf";
pub(super) const LINTED_TARGETS: [&str; 4] =
    [AARCH64, "aarch64-apple-darwin", "x86_64-pc-windows-msvc", "wasm32-unknown-unknown"];

/// The newest release for which conda-forge has all our targets' standard libraries.
const CONDA_RUST: &str = "1.94.0";
/// Without a route to its server, rustup can hang rather than fail.
const RUSTUP_PATIENCE: Duration = Duration::from_secs(120);
const DEBIAN_PACKAGES: [&str; 3] = ["qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];
const OR_INSTALL: &str = "Run `cargo xtask cross --install`, or by hand:";

/// Makes sure that `programs`, which come from [`DEBIAN_PACKAGES`], are on the path.
pub(super) fn require_programs(sh: &Shell, programs: &[&str], install: bool) -> Result<()> {
    let missing: Vec<&str> =
        programs.iter().copied().filter(|name| which::which(name).is_err()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = cmd!(sh, "id -u").read()? == "0";
    let apt = || if is_root { cmd!(sh, "apt-get") } else { cmd!(sh, "sudo apt-get") };
    let update = apt().arg("update");
    let add = apt().args(["install", "-y", "--no-install-recommends"]).args(DEBIAN_PACKAGES);
    ensure!(install, "not found: {}. {OR_INSTALL}\n    {update} && {add}", missing.join(", "));
    update.run()?;
    Ok(add.run()?)
}

/// The compiler for other targets.
pub(super) enum Toolchain {
    /// The one on the path.
    Own,
    /// conda-forge's, in this folder.
    Conda(PathBuf),
}

impl Toolchain {
    /// A toolchain that has `targets`.
    pub(super) fn find(
        sh: &Shell,
        targets: &[&str],
        install: bool,
        force_conda: bool,
    ) -> Result<Self> {
        let mut missing = Vec::new();
        for &target in targets {
            let libraries = cmd!(sh, "rustc --print target-libdir --target {target}").read()?;
            if !Path::new(&libraries).exists() && !missing.contains(&target) {
                missing.push(target);
            }
        }
        if missing.is_empty() && !force_conda {
            return Ok(Self::Own);
        }
        let prefix = tool_dir(&format!("rust-{CONDA_RUST}"));
        if bare_metal_libraries(&prefix).join("liballoc.rmeta").exists() {
            return Ok(Self::Conda(prefix));
        }
        ensure!(
            install || !force_conda,
            "Rust {CONDA_RUST} is not set up. Run `cargo xtask cross --install --conda`"
        );
        let rustup = cmd!(sh, "rustup target add {missing...}");
        ensure!(install, "Rust lacks some targets. {OR_INSTALL}\n    {rustup}");
        if !force_conda {
            match run_patiently(rustup) {
                Ok(()) => return Ok(Self::Own),
                Err(error) => eprintln!("{error:#}; using conda-forge's Rust {CONDA_RUST}"),
            }
        }
        install_conda_rust(sh, &prefix)?;
        Ok(Self::Conda(prefix))
    }

    /// A cargo command for `target`.
    pub(super) fn cargo<'a>(
        &self,
        sh: &'a Shell,
        subcommand: &str,
        target: &str,
    ) -> Result<Cmd<'a>> {
        let command = self.program(sh, "cargo")?.args([subcommand, "--target", target]);
        Ok(command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", AARCH64_LINKER))
    }

    pub(super) fn version(&self, sh: &Shell) -> Result<String> {
        Ok(self.program(sh, "rustc")?.arg("--version").read()?)
    }

    fn program<'a>(&self, sh: &'a Shell, name: &str) -> Result<Cmd<'a>> {
        let Self::Conda(prefix) = self else { return Ok(sh.cmd(name)) };
        let (bin, path) = (prefix.join("bin"), env::var_os("PATH").unwrap_or_default());
        let command = sh.cmd(bin.join(name)).env_remove("CARGO");
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?;
        Ok(command.env("PATH", path).env("CARGO_TARGET_DIR", root().join("target/conda")))
    }
}

fn run_patiently(command: Cmd) -> Result<()> {
    eprintln!("$ {command}");
    let mut child = Command::from(command).stdin(Stdio::null()).spawn().context("no rustup")?;
    let status = child.wait_timeout(RUSTUP_PATIENCE)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    ensure!(status.context("rustup timed out")?.success(), "rustup failed");
    Ok(())
}

fn bare_metal_libraries(prefix: &Path) -> PathBuf {
    prefix.join("lib/rustlib").join(BARE_METAL).join("lib")
}

fn install_conda_rust(sh: &Shell, prefix: &Path) -> Result<()> {
    let targets = LINTED_TARGETS.into_iter().chain(["x86_64-unknown-linux-gnu"]);
    let packages = ["rust".into(), "rust-src".into()]
        .into_iter()
        .chain(targets.map(|target| format!("rust-std-{target}")));
    let packages = packages.map(|package| format!("{package}={CONDA_RUST}"));
    sh.remove_path(prefix)?;
    cmd!(sh, "micromamba create -q -y -p {prefix} -c conda-forge --no-deps {packages...}")
        .run()
        .context("micromamba is needed where rustup cannot fetch targets")?;

    // conda-forge has no bare-metal target. Checking code needs only the metadata of its three
    // crates, which is compiled here from their source.
    let (rustc, out) = (prefix.join("bin/rustc"), sh.create_dir(bare_metal_libraries(prefix))?);
    let compile = |name: &str| {
        cmd!(sh, "{rustc} --crate-name {name} --crate-type rlib --emit metadata --edition 2024")
            .args(["--cap-lints", "allow", "-Zforce-unstable-if-unmarked", "--target", BARE_METAL])
            .arg("--out-dir")
            .arg(&out)
            .env("RUSTC_BOOTSTRAP", "1")
    };
    let source =
        |name: &str| prefix.join(format!("lib/rustlib/src/rust/library/{name}/src/lib.rs"));
    compile("core").arg(source("core")).run()?;
    let stub = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]";
    compile("compiler_builtins").arg("-").stdin(stub).run()?;
    Ok(compile("alloc").arg(source("alloc")).run()?)
}
