//! Python environments, set up on demand under `target/tools`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace::tool_dir;

/// The interpreter of the environment `name`, which holds the packages of a `requirements` file.
///
/// The environment is built at first use, and again when that file changes.
pub(crate) fn environment(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    environment_with_conda(sh, name, requirements, &[])
}

/// The same, but where micromamba is installed, the packages `from_conda` are conda-forge's.
pub(crate) fn environment_with_conda(
    sh: &Shell,
    name: &str,
    requirements: &str,
    from_conda: &[&str],
) -> Result<PathBuf> {
    let dir = tool_dir(&format!("python-{name}"));
    let (system, python) = if cfg!(windows) {
        ("python", dir.join("Scripts/python.exe"))
    } else {
        ("python3", dir.join("bin/python"))
    };
    let wanted = with_includes(sh, Path::new(requirements))?;
    // Written last, so that an interrupted set-up starts again.
    let stamp = dir.join("requirements.txt");
    if !python.exists() || sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        if cfg!(unix) && !from_conda.is_empty() && which::which("micromamba").is_ok() {
            sh.remove_path(&dir)?;
            cmd!(sh, "micromamba create --yes --quiet --prefix {dir} --channel conda-forge")
                .args(["python=3.11", "pip"].iter().chain(from_conda))
                .run()?;
        } else {
            cmd!(sh, "{system} -m venv --clear {dir}")
                .run()
                .context("Python 3.11 or later with venv is needed (Debian: python3-venv)")?;
        }
        cmd!(sh, "{python} -m pip install --quiet --no-compile -r {requirements}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(python)
}

/// The small environment that has ONNX Runtime.
pub(crate) fn with_onnxruntime(sh: &Shell) -> Result<PathBuf> {
    environment(sh, "onnxruntime", "xtask/quality/requirements.txt")
}

/// The library in that environment, for `--runner onnxruntime`.
pub(crate) fn onnxruntime_library(sh: &Shell) -> Result<PathBuf> {
    let python = with_onnxruntime(sh)?;
    let find = "import importlib.util as u; print(u.find_spec('onnxruntime').origin)";
    let capi = Path::new(&cmd!(sh, "{python} -c {find}").read()?).with_file_name("capi");
    let is_it = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libonnxruntime.") || name == "onnxruntime.dll"
    };
    sh.read_dir(capi)?.into_iter().find(is_it).context("the onnxruntime package has no library")
}

/// The text of a requirements file, and of those that it includes.
fn with_includes(sh: &Shell, file: &Path) -> Result<String> {
    let expand = |line: &str| match line.strip_prefix("-r ") {
        Some(included) => with_includes(sh, &file.with_file_name(included)),
        None => Ok(format!("{line}\n")),
    };
    sh.read_file(file)?.lines().map(expand).collect()
}
