//! `quantize` and `compare` of ONNX models.

mod accuracy;
mod attention;
mod case;
mod export;
mod feeds;
mod floor;
mod forms;
mod graphs;
mod heads;
mod nested;
mod rules;
mod speed;
mod usage;
