#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]

mod bridge;
mod calibrate;
mod checked;
mod checkpoint;
mod choice;
mod collect;
mod compare;
mod comparison;
mod compressed;
mod error;
#[cfg(feature = "model")]
mod export;
#[cfg(feature = "model")]
mod feeds;
mod folders;
mod job;
mod json;
mod language;
#[cfg(feature = "model")]
mod model;
mod output;
mod ranges;
mod report;
#[cfg(feature = "model")]
mod running;
mod scheme;
mod selection;
#[doc(hidden)]
pub mod table;
mod tensors;
#[doc(hidden)]
pub mod text;
mod threads;

pub use calibrate::{CalibrateOptions, RangeFormat, calibrate};
pub use checked::CheckedOn;
pub use checkpoint::{CheckpointOptions, quantize_checkpoint};
#[doc(hidden)]
pub use choice::{CompareJob, Layout, QuantizeJob};
pub use collect::{CollectOptions, collect};
pub use compare::{CompareOptions, compare};
pub use comparison::{ComparedTensor, Comparison};
pub use compressed::{CompressOptions, CompressedCheckpoint, compress_checkpoint};
pub use error::Error;
#[cfg(feature = "model")]
pub use export::{Export, QuantizedExport, quantize_export};
#[cfg(feature = "model")]
pub use feeds::{FeedOptions, Preprocess, Spool};
pub use job::{Job, Progress};
pub use language::{
    Checked, CompareLanguageModelsOptions, GgufOptions, LanguageComparison, QuantizedGguf,
    TextOptions, compare_language_models, quantize_gguf,
};
#[cfg(feature = "model")]
pub use model::{
    CompareModelsOptions, LayerResult, ModelComparison, OutputFigures, Precision, Processor,
    Quantization, QuantizeOptions, Runtime, Technique, WeightType, compare_models, quantize,
};
pub use output::{Destination, Render};
pub use qcalib::{Backend, Cpu, Method, Range};
pub use qcalib_io::{Scratch, Sink};
pub use qcalib_llm::checkpoint::CheckpointWeights;
pub use qcalib_llm::gguf::GgufWeights;
pub use qcalib_llm::{Check, CompressedTensor};
#[cfg(feature = "model")]
pub use qcalib_onnx::{Element, Limits, Model, RunOptions, Runner, Tensor};
pub use ranges::{CalibratedTensor, Calibration, Cost, Statistics};
#[cfg(feature = "model")]
pub use running::read_model;
#[doc(hidden)]
pub use scheme::method_by_name;
pub use scheme::{CodeType, Scheme};
pub use selection::Selection;
pub use tensors::Source;
