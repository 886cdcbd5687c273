//! Debian 13's XNNPACK for arm64, unpacked beside the system's packages and not among them.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::counting::Program;
use crate::toolchain::{AARCH64_LINKER, extract_packages};
use crate::workspace::tool_dir;

const PACKAGES: [&str; 9] = [
    "libxnnpack0.20241108",
    "libxnnpack-dev",
    "libcpuinfo0",
    "libpthreadpool0",
    "libpthreadpool-dev",
    "libc6",
    "libstdc++6",
    "libgcc-s1",
    "libgomp1",
];

/// Builds `benches/devices/xnnpack.c`.
pub(super) fn program(sh: &Shell) -> Result<Program> {
    let root = tool_dir("xnnpack-arm64");
    if !root.join("lib").exists() {
        unpack(sh, &root).context("Debian's XNNPACK for arm64 cannot be fetched")?;
    }
    let (path, library) =
        (root.join("counted"), root.join("usr/lib/aarch64-linux-gnu/libXNNPACK.so"));
    let headers = root.join("usr/include");
    cmd!(sh, "{AARCH64_LINKER} -O1 -Wall -idirafter {headers} benches/devices/xnnpack.c {library}")
        .args(["-Wl,--allow-shlib-undefined", "-lm", "-o"])
        .arg(&path)
        .run()?;
    Ok(Program { path, libraries: root })
}

fn unpack(sh: &Shell, root: &Path) -> Result<()> {
    let _inside = sh.push_dir(sh.create_dir(root)?);
    let state = sh.create_dir("apt")?;
    for folder in ["lists/partial", "cache/archives/partial", "parts"] {
        sh.create_dir(state.join(folder))?;
    }
    sh.write_file(state.join("status"), "")?;
    sh.write_file(
        state.join("sources.list"),
        "deb [arch=arm64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \
         http://deb.debian.org/debian trixie main\n",
    )?;
    let options = [
        ("Etc::SourceList", "sources.list"),
        ("Etc::SourceParts", "parts"),
        ("State::Lists", "lists"),
        ("State::status", "status"),
        ("Cache", "cache"),
    ]
    .map(|(option, name)| format!("-oDir::{option}={}", state.join(name).display()));
    let apt = || cmd!(sh, "apt-get -qq -oAPT::Architectures=amd64,arm64").args(&options);
    apt().arg("update").run()?;
    apt().arg("download").args(PACKAGES.map(|package| format!("{package}:arm64"))).run()?;
    extract_packages(sh)?;
    // Made last, so that an interrupted set-up starts again.
    Ok(cmd!(sh, "ln -s usr/lib lib").run()?)
}
