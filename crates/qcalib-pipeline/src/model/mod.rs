//! The jobs that take a whole ONNX model: quantize it, or compare it with another.
//!
//! prepare → smooth → observe → round → weigh → search → check → write

mod advice;
mod agreement;
mod channels;
mod choose;
mod compare;
mod effects;
mod fit;
mod hessians;
mod ladder;
mod options;
mod padding;
mod patches;
mod quantize;
mod ranges;
mod reference;
mod report;
mod result;
mod roles;
mod runs;
mod save;
mod search;
mod smoothing;

pub use compare::{CompareModelsOptions, ModelComparison, compare_models};
pub use options::{QuantizeOptions, WeightType};
pub use qcalib_onnx::quantize::Runtime;
pub use quantize::quantize;
pub use result::{CheckedOn, LayerResult, OutputFigures, Precision, Quantization};
