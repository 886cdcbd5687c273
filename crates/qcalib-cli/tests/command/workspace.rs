//! A scratch folder to run the command in, and what came of a run.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::files::{Array, safetensors};

pub(crate) struct Workspace(TempDir);

pub(crate) struct Run {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Workspace {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn save(&self, name: &str, tensors: &[(&str, &Array)]) -> &Self {
        self.write(name, safetensors(tensors))
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `line` is split at spaces.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_qcalib"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        self.command(line).output().unwrap().into()
    }

    /// Runs the command under a shell's `ulimit`.
    #[cfg(unix)]
    pub(crate) fn run_limited(&self, limit: &str, line: &str) -> Run {
        // With the signal ignored, a write past the size limit fails as on a full disk.
        let script = format!("trap '' XFSZ; ulimit {limit} && exec \"$0\" {line}");
        let mut shell = Command::new("sh");
        shell.current_dir(self.0.path()).args(["-c", &script, env!("CARGO_BIN_EXE_qcalib")]);
        shell.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format json")).ok().stdout).unwrap()
    }

    /// The record of the tensor `x`.
    #[track_caller]
    pub(crate) fn x(&self, line: &str) -> Value {
        let record = self.json(line)["tensors"]["x"].take();
        assert!(record.is_object(), "`{line}` gave no tensor x");
        record
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "no `{word}` in: {}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub(crate) fn rejects_input(self, words: &[&str]) {
        self.fails(1, words);
    }

    #[track_caller]
    pub(crate) fn rejects_usage(self, words: &[&str]) {
        self.fails(2, words);
    }

    #[track_caller]
    fn fails(self, status: i32, words: &[&str]) {
        assert_eq!((self.status, &*self.stdout), (Some(status), ""), "{}", self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self.says(words);
    }
}

#[track_caller]
pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// A list's numbers, or a lone number as a list.
pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![number(value)], |list| list.iter().map(number).collect())
}

#[track_caller]
pub(crate) fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!((number(found) - expected).abs() <= tolerance, "{found} is not {expected}");
}

pub(crate) fn names(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// The fields that must not depend on how the values arrived.
pub(crate) fn range(record: &Value) -> [&Value; 5] {
    ["count", "low", "high", "scale", "zero_point"].map(|field| &record[field])
}

pub(crate) fn sqnr(original: &[f32], restored: &[f32]) -> f64 {
    let pairs = original.iter().zip(restored).map(|(&a, &b)| (f64::from(a), f64::from(b)));
    let (signal, noise) = pairs.fold((0.0, 0.0), |(s, n), (a, b)| (s + a * a, n + (a - b).powi(2)));
    10.0 * (signal / noise).log10()
}
