//! `quantize` and `compare` of ONNX models.

mod accuracy;
mod case;
mod export;
mod feeds;
mod floor;
mod forms;
mod graphs;
mod nested;
mod rules;
mod usage;
