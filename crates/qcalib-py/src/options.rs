//! The options that several jobs share, from their keywords.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use qcalib_pipeline::text::parse_bytes;
use qcalib_pipeline::{
    FeedOptions, Method, Model, RunOptions, Runner, Scheme, Selection, Source, TextOptions,
    method_by_name, read_model,
};

use crate::error::{Result, value_error};
use crate::keywords::Keywords;

/// What a job works on.
#[derive(FromPyObject)]
pub(crate) enum Input {
    /// An `onnx.ModelProto`, serialized.
    Proto(PyBackedBytes),
    Path(PathBuf),
}

impl Input {
    /// The name that tells which job it calls for.
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Proto(_) => Path::new("model.onnx"),
            Self::Path(path) => path,
        }
    }

    pub(crate) fn read(&self, py: Python) -> Result<Model> {
        Ok(py.detach(|| match self {
            Self::Proto(bytes) => Ok(Model::from_bytes(bytes)?),
            Self::Path(path) => read_model(path),
        })?)
    }
}

pub(crate) fn selection(keywords: &Keywords) -> Result<Selection> {
    let include: Vec<String> = keywords.take_or_default("include")?;
    let exclude: Vec<String> = keywords.take_or_default("exclude")?;
    Ok(Selection::new(&include, &exclude)?)
}

pub(crate) fn scheme(keywords: &Keywords, default: Method) -> Result<Scheme> {
    let name = keywords.take::<String>("method")?;
    let (power, percentile) = (keywords.take("power")?, keywords.take("percentile")?);
    let mut scheme = Scheme::default();
    scheme.method = method_by_name(name.as_deref(), power, percentile, default)?;
    scheme.symmetric = keywords.take_or_default("symmetric")?;
    scheme.reduce_range = keywords.take_or_default("reduce_range")?;
    if let Some(name) = keywords.take::<String>("type")? {
        scheme.code_type = name.parse()?;
    }
    Ok(scheme)
}

pub(crate) fn feeds(keywords: &Keywords) -> Result<FeedOptions> {
    let mut feeds = FeedOptions::new(keywords.take_or_default::<Vec<PathBuf>>("data")?);
    feeds.inputs = keywords.take_or_default("input")?;
    feeds.batch_size = keywords.take("batch_size")?;
    feeds.preprocess = keywords.take::<PathBuf>("preprocess")?.map(Into::into);
    feeds.tokenizer = keywords.take("tokenizer")?;
    feeds.max_length = keywords.take("max_length")?;
    Ok(feeds)
}

pub(crate) fn text(keywords: &Keywords) -> Result<TextOptions> {
    let mut text = TextOptions::default();
    text.data = keywords.take_or_default("data")?;
    text.check = keywords.take_or_default("check")?;
    text.tokenizer = keywords.take("tokenizer")?;
    text.max_length = keywords.take("max_length")?;
    Ok(text)
}

pub(crate) fn running(keywords: &Keywords) -> Result<RunOptions> {
    let runners = [("builtin", Runner::Builtin), ("onnxruntime", Runner::OnnxRuntime)];
    let mut run = RunOptions::default();
    run.runner = keywords.choose("runner", &runners)?.unwrap_or_default();
    let limits = &mut run.limits;
    if let Some(size) = keywords.take::<Bound<PyAny>>("max_memory")? {
        let invalid =
            |cause| value_error(format!("invalid value {size:?} for --max-memory: {cause}"));
        limits.memory = parse_bytes(&size.to_string()).map_err(invalid)?;
    }
    limits.nesting = keywords.take("max_nesting")?.unwrap_or(limits.nesting);
    limits.loop_steps = keywords.take("max_loop_steps")?.unwrap_or(limits.loop_steps);
    Ok(run)
}

/// Tensor files, or with `model` its feeds.
pub(crate) fn source(py: Python, keywords: &Keywords) -> Result<Source> {
    Ok(match keywords.take::<Input>("model")? {
        Some(model) => Source::Model(model.read(py)?, feeds(keywords)?, running(keywords)?),
        None => Source::Files(keywords.take_or_default("data")?),
    })
}
