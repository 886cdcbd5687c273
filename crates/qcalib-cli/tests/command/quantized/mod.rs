//! `quantize` and `compare` of ONNX models.

mod accuracy;
mod case;
mod forms;
mod graphs;
mod usage;
