//! The jobs that take a whole ONNX model: quantize it, or compare it with another.
//!
//! read → find sites → observe → plan → write → check

mod compare;
mod layers;
mod options;
mod planned;
mod quantize;
mod report;
mod result;
mod save;
mod tables;
mod verdict;

pub use compare::{CompareModelsOptions, ModelComparison, compare_models};
pub use options::{QuantizeOptions, WeightType};
#[doc(hidden)]
pub use qcalib_plan::Technique;
pub use qcalib_plan::{Precision, Processor, Runtime};
pub use quantize::quantize;
pub(crate) use quantize::{NamedFeeds, Quantized, check_kept, quantized};
pub use result::{LayerResult, OutputFigures, Quantization};
pub(crate) use save::save;
pub(crate) use tables::Table;
