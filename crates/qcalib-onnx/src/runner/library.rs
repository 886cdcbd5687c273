//! Loads ONNX Runtime's shared library, once for the process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ort::environment::Environment;
use ort::logging::LogLevel;

use crate::error::{Error, Result};

const ADVICE: &str = "To get it, run `pip install onnxruntime` and set ORT_DYLIB_PATH to the \
    library in that package's folder onnxruntime/capi (libonnxruntime.so.*, libonnxruntime.*.dylib \
    or onnxruntime.dll). Version 1.17 or later is needed";

pub(super) fn environment(library: Option<&Path>) -> Result<Environment> {
    static LOADED: Mutex<Option<Environment>> = Mutex::new(None);
    let refusal = |cause: String| Error::OnnxRuntime(format!("{cause}. {ADVICE}"));
    let named = || std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let path = library.map(PathBuf::from).or_else(|| named().map(PathBuf::from));
    let path = path.ok_or_else(|| refusal("ORT_DYLIB_PATH is not set".into()))?;
    if !path.is_file() {
        return Err(refusal(format!("{} is not a file", path.display())));
    }
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(environment) = &*loaded {
        return Ok(environment.clone());
    }
    // ort would look for a relative path beside the program first.
    let builder =
        ort::init_from(std::path::absolute(path)?).map_err(|error| refusal(error.to_string()))?;
    let environment =
        builder.with_telemetry(false).build().map_err(|error| refusal(error.to_string()))?;
    environment.set_log_level(LogLevel::Fatal);
    Ok(loaded.insert(environment).clone())
}
