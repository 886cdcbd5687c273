//! Who runs a model, and within which limits.

use std::path::PathBuf;

use crate::passes::DEFAULT_NESTING;

/// Who computes a model's tensors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runner {
    /// The runner in this crate, which needs nothing else.
    #[default]
    Builtin,
    /// ONNX Runtime's shared library, loaded when the first session needs it.
    OnnxRuntime,
}

/// How a [`Session`](crate::Session) runs its model. Start from the default, and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// The built-in one by default.
    pub runner: Runner,
    /// ONNX Runtime's shared library. By default it is the file that `ORT_DYLIB_PATH` names. A
    /// process keeps the first one that it loads.
    pub library: Option<PathBuf>,
    /// How many threads one run may use: 1 by default. Runs on different threads add to that.
    pub threads: usize,
    /// What a model may ask for.
    pub limits: Limits,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { runner: Runner::default(), library: None, threads: 1, limits: Limits::default() }
    }
}

/// Past one of these, a model is refused with [`Error::Limit`](crate::Error::Limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of computed tensors that one run may hold at a time: 16 GiB by default.
    pub memory: u64,
    /// How deeply subgraphs and calls of functions may be nested: 32 by default, and at most 100.
    pub nesting: usize,
    /// The steps that `Loop` and `Scan` nodes may take in one run: 100,000 by default.
    pub loop_steps: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 16 << 30, nesting: DEFAULT_NESTING, loop_steps: 100_000 }
    }
}
