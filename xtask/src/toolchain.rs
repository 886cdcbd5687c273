//! Finds or installs what cross builds need: Rust's targets, QEMU and a linker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;
use xshell::{Cmd, Shell, cmd};

use crate::workspace::{root, tool_dir};

pub(crate) const AARCH64: &str = "aarch64-unknown-linux-gnu";
pub(crate) const AARCH64_LINKER: &str = "aarch64-linux-gnu-gcc";
pub(crate) const AARCH64_LIBRARIES: &str = "/usr/aarch64-linux-gnu";
pub(crate) const BARE_METAL: &str = "thumbv7em-none-eabihf";
pub(crate) const WASM: &str = "wasm32-unknown-unknown";
pub(crate) const LINTED_TARGETS: [&str; 4] =
    [AARCH64, "aarch64-apple-darwin", "x86_64-pc-windows-msvc", WASM];

/// The newest release for which conda-forge has all our targets' standard libraries.
const CONDA_RUST: &str = "1.94.0";
/// Written last, so that an interrupted set-up starts again.
const STAMP: &str = "complete";
/// Without a route to its server, rustup can hang rather than fail.
const RUSTUP_PATIENCE: Duration = Duration::from_secs(120);
/// The Debian packages that bring each program.
const DEBIAN_PACKAGES: [(&str, &[&str]); 5] = [
    ("qemu-aarch64", &["qemu-user"]),
    ("qemu-x86_64", &["qemu-user"]),
    (AARCH64_LINKER, &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"]),
    ("llvm-mca-22", &["llvm-22"]),
    ("node", &["nodejs", "npm"]),
];
const OR_INSTALL: &str = "Run `cargo xtask cross --install`, or by hand:";

/// Makes sure that `programs`, which come from [`DEBIAN_PACKAGES`], are on the path.
pub(crate) fn require_programs(sh: &Shell, programs: &[&str], install: bool) -> Result<()> {
    let missing: Vec<&str> =
        programs.iter().copied().filter(|name| which::which(name).is_err()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = cmd!(sh, "id -u").read()? == "0";
    let apt = || if is_root { cmd!(sh, "apt-get") } else { cmd!(sh, "sudo apt-get") };
    let update = apt().arg("update");
    let needed = DEBIAN_PACKAGES.iter().filter(|(program, _)| missing.contains(program));
    let packages = needed.flat_map(|(_, packages)| *packages);
    let add = apt().args(["install", "-y", "--no-install-recommends"]).args(packages);
    ensure!(install, "not found: {}. {OR_INSTALL}\n    {update} && {add}", missing.join(", "));
    update.run()?;
    Ok(add.run()?)
}

/// Unpacks the Debian packages in the shell's folder, in place.
pub(crate) fn extract_packages(sh: &Shell) -> Result<()> {
    for file in sh.read_dir(".")?.iter().filter(|file| file.extension() == Some("deb".as_ref())) {
        cmd!(sh, "dpkg-deb --extract {file} .").quiet().run()?;
    }
    Ok(())
}

/// The compiler for other targets.
pub(crate) enum Toolchain {
    /// The one on the path.
    Own,
    /// conda-forge's, in this folder.
    Conda(PathBuf),
}

impl Toolchain {
    /// A toolchain that has `targets`.
    pub(crate) fn find(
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
        if prefix.join(STAMP).exists() {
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
    pub(crate) fn cargo<'a>(
        &self,
        sh: &'a Shell,
        subcommand: &str,
        target: &str,
    ) -> Result<Cmd<'a>> {
        let command = self.program(sh, "cargo")?.args([subcommand, "--target", target]);
        // These targets' tests are short, and optimizing them would take longer than it saves.
        let is_brief = [WASM, BARE_METAL].contains(&target);
        let command =
            if is_brief { command.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0") } else { command };
        // proptest brings getrandom, which our seeded tests never call.
        let wasm_flags = r#"-Ctarget-feature=+simd128 --cfg getrandom_backend="unsupported""#;
        Ok(command.envs([
            ("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", AARCH64_LINKER),
            ("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS", wasm_flags),
        ]))
    }

    /// The `rust-lld` that comes with it.
    pub(crate) fn linker(&self, sh: &Shell) -> Result<PathBuf> {
        let libraries = self.program(sh, "rustc")?.args(["--print", "target-libdir"]).read()?;
        Ok(Path::new(&libraries).with_file_name("bin").join("rust-lld"))
    }

    pub(crate) fn version(&self, sh: &Shell) -> Result<String> {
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

    // conda-forge has no bare-metal target, so its libraries are built from their source.
    let project = sh.create_temp_dir()?;
    let _inside = sh.push_dir(project.path());
    sh.write_file("Cargo.toml", "[package]\nname = 'empty'\nedition = '2024'\n")?;
    sh.write_file("src/lib.rs", "#![no_std]")?;
    Toolchain::Conda(prefix.to_owned())
        .cargo(sh, "build", BARE_METAL)?
        .args(["--release", "-Zbuild-std=core,alloc", "--target-dir", "target"])
        .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTFLAGS", "-Cembed-bitcode=yes")])
        .run()?;
    let libraries = sh.create_dir(prefix.join("lib/rustlib").join(BARE_METAL).join("lib"))?;
    for file in sh.read_dir(format!("target/{BARE_METAL}/release/deps"))? {
        sh.copy_file(file, &libraries)?;
    }
    Ok(sh.write_file(prefix.join(STAMP), "")?)
}
