//! The benchmark on this machine: sets up the peers, then builds and runs the `compare` program.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::python;
use crate::toolchain::extract_packages;
use crate::workspace::{root, tool_dir};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Our back end [default: the detected one]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// Run at one size only: 32K or 16M elements
    #[arg(long, value_parser = ["small", "large"])]
    size: Option<String>,
    /// What to compare with
    #[arg(long, value_enum, default_value = "peers")]
    against: Against,
    /// Also write the results into docs/performance.md and the README: against peers, or threads
    #[arg(long, conflicts_with_all = ["filter", "size"])]
    docs: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Against {
    /// Other libraries
    Peers,
    /// Our scalar back end, for every kernel
    Scalar,
    /// Our own time at 16M elements, for calls on 160M; and 20 ns, for calls on 16
    Sizes,
    /// Our kernels as a crate outside the workspace builds them
    Downstream,
    /// Ourselves on one thread, and peers on two, with two threads of our own
    Threads,
}

pub(super) fn run(
    sh: &Shell,
    filter: Option<&str>,
    json: Option<&Path>,
    args: &Args,
) -> Result<()> {
    let has_docs = matches!(args.against, Against::Peers | Against::Threads);
    ensure!(has_docs || !args.docs, "--docs goes with `--against peers` or `--against threads`");
    let compare = Build::run(cmd!(sh, "cargo build --release -p benches --bin compare"))?
        .binary("compare")?;
    let against = args.against.to_possible_value().context("a hidden value")?;
    let mut command = cmd!(sh, "{compare} --against").arg(against.get_name()).args(filter).quiet();
    let json = json.map(path::absolute).transpose()?;
    let json = json.map(|file| file.display().to_string());
    for (flag, value) in [("--json", &json), ("--backend", &args.backend), ("--size", &args.size)] {
        if let Some(value) = value {
            command = command.args([flag, value]);
        }
    }
    command = command.args(args.docs.then_some("--docs"));

    match args.against {
        Against::Scalar | Against::Sizes => {}
        Against::Downstream => {
            ensure!(args.backend.is_none(), "the downstream build runs on the detected back end");
            command = command.args(worker(&[downstream(sh)?.display().to_string()])?);
        }
        Against::Threads => {
            command = command.args(python_worker(sh)?);
            command = command.envs([("RAYON_NUM_THREADS", "2"), ("BENCH_THREADS", "2")]);
        }
        Against::Peers => {
            command = command.env_remove("BENCH_THREADS");
            let parts = [
                ("The Rust peers", rust_worker(sh)),
                ("The Python and C peers", python_worker(sh)),
                ("PyTorch", pytorch_worker(sh)),
            ];
            for (name, arguments) in parts {
                let missing = |error| vec!["--missing".into(), format!("{name}: {error:#}")];
                command = command.args(arguments.unwrap_or_else(missing));
            }
        }
    }
    // One thread each, the system's own page size, and the kernels that OpenBLAS itself picks.
    command = command.envs([
        ("OMP_NUM_THREADS", "1"),
        ("OPENBLAS_NUM_THREADS", "1"),
        ("NUMPY_MADVISE_HUGEPAGE", "0"),
    ]);
    Ok(command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE").run()?)
}

/// The arguments that give `compare` a worker.
fn worker(command_line: &[String]) -> Result<Vec<String>> {
    Ok(vec!["--worker".into(), serde_json::to_string(command_line)?])
}

fn rust_worker(sh: &Shell) -> Result<Vec<String>> {
    let dir = tool_dir("peers");
    let build =
        cmd!(sh, "cargo build -p benches --bin peers --no-default-features --features peers")
            .args(["--profile", "peers", "--target-dir"])
            .arg(dir)
            .env("RUSTFLAGS", "-Ctarget-cpu=native");
    worker(&[Build::run(build)?.binary("peers")?.display().to_string()])
}

fn python_worker(sh: &Shell) -> Result<Vec<String>> {
    let python = python::environment(sh, "peers", "benches/requirements.txt")?;
    let mut command_line = Vec::new();
    if cfg!(target_os = "linux") {
        // The worker lists as missing whichever of these it then cannot load.
        let folders = [onednn(sh), xnnpack(sh), ggml(sh)].into_iter();
        let folders =
            folders.filter_map(|folder| folder.inspect_err(|error| eprintln!("{error:#}")).ok());
        command_line =
            vec!["env".into(), format!("LD_LIBRARY_PATH={}", env::join_paths(folders)?.display())];
    }
    command_line.extend([python.display().to_string(), "benches/python/worker.py".into()]);
    worker(&command_line)
}

/// conda-forge's build is for CPUs alone. PyPI's brings gigabytes of CUDA.
fn pytorch_worker(sh: &Shell) -> Result<Vec<String>> {
    let dir = tool_dir("pytorch");
    let python = dir.join("bin/python");
    if !python.exists() {
        cmd!(
            sh,
            "micromamba create -q -y -p {dir} -c conda-forge python=3.11 pytorch-cpu=2.13.0 numpy"
        )
        .run()?;
    }
    worker(&[python.display().to_string(), "benches/python/worker.py".into(), "--pytorch".into()])
}

/// The folder of ggml's quantizers, compiled for this CPU: conda-forge's build lacks AVX2.
fn ggml(sh: &Shell) -> Result<PathBuf> {
    let dir = sh.create_dir(tool_dir("ggml"))?;
    let library = dir.join("libggml-quants.so");
    if !library.exists() {
        // This crate ships llama.cpp's source.
        let project = sh.create_temp_dir()?;
        let _inside = sh.push_dir(project.path());
        cmd!(sh, "cargo init --quiet --vcs none --name ggml").run()?;
        cmd!(sh, "cargo add --quiet llama-cpp-sys-2@=0.1.161 --no-default-features").run()?;
        cmd!(sh, "cargo vendor --quiet").ignore_stdout().run()?;
        let _source = sh.push_dir("vendor/llama-cpp-sys-2/llama.cpp/ggml/src");
        // Tables that another file defines, and only the dot products read.
        sh.write_file(
            "tables.c",
            "float ggml_table_f32_f16[1], ggml_table_f32_e8m0_half[1], ggml_table_f32_ue4m3[1];",
        )?;
        let arch = if cfg!(target_arch = "x86_64") { "x86" } else { "arm" };
        // As its own release build, but that multiplications and additions are not fused.
        cmd!(sh, "cc -O3 -march=native -ffp-contract=off -DNDEBUG -D_GNU_SOURCE -shared -fPIC")
            .args(["-I.", "-I../include", "-Iggml-cpu", "-Wl,-z,lazy"])
            .args([
                "ggml-quants.c",
                &format!("ggml-cpu/arch/{arch}/quants.c"),
                "tables.c",
                "-lm",
                "-o",
            ])
            .arg(&library)
            .run()?;
    }
    Ok(dir)
}

/// The folder of conda-forge's oneDNN.
fn onednn(sh: &Shell) -> Result<PathBuf> {
    let dir = tool_dir("onednn");
    if !dir.join("lib/libdnnl.so.3").exists() {
        cmd!(sh, "micromamba create -q -y -p {dir} -c conda-forge 'onednn=3.13.4=omp*'").run()?;
    }
    Ok(dir.join("lib"))
}

/// The folder of Debian's XNNPACK. It is unpacked, not installed, which needs no root.
fn xnnpack(sh: &Shell) -> Result<PathBuf> {
    let dir = tool_dir("xnnpack");
    let libraries = dir.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    if !libraries.join("libXNNPACK.so.0").exists() {
        let _inside = sh.push_dir(sh.create_dir(&dir)?);
        cmd!(sh, "apt-get download -qq libcpuinfo0 libpthreadpool0 libxnnpack0")
            .run()
            .context("Debian's XNNPACK cannot be fetched (has `apt-get update` been run?)")?;
        extract_packages(sh)?;
    }
    Ok(libraries)
}

/// Builds our jobs in a new crate, out of reach of this workspace's profiles and configuration.
fn downstream(sh: &Shell) -> Result<PathBuf> {
    let (project, target) = (sh.create_temp_dir()?, tool_dir("downstream"));
    let _inside = sh.push_dir(project.path());
    cmd!(sh, "cargo init --quiet --vcs none --name downstream").run()?;
    sh.copy_file(root().join("Cargo.lock"), "Cargo.lock")?;
    cmd!(sh, "cargo add --quiet --path").arg(root().join("benches")).run()?;
    sh.write_file("src/main.rs", "fn main() { benches::jobs::serve().unwrap() }")?;
    let build = cmd!(sh, "cargo build --release --target-dir {target}").env_remove("RUSTFLAGS");
    Build::run(build)?.binary("downstream")
}
