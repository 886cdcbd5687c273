//! The flags of `quantize` that only an ONNX model takes.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
#[command(next_help_heading = "An ONNX model")]
pub(crate) struct ModelArgs {
    /// Files or folders of inputs to calibrate on: arrays, photos, sound or text. Without them,
    /// only weights are quantized
    #[arg(long, value_name = "FEEDS", num_args = 1..)]
    pub(crate) data: Vec<PathBuf>,
    /// Other inputs to check the result on [default: --data]
    #[arg(long, value_name = "FEEDS", num_args = 1..)]
    pub(crate) check: Vec<PathBuf>,
    /// Who will run the result [default: onnxruntime]
    #[arg(long, value_enum)]
    pub(crate) runtime: Option<RuntimeName>,
    /// Leave layers in float until the worst output has this SQNR, or fail; 0 turns the search off
    /// [default for int8: 20, with a warning if it is missed]
    #[arg(long, value_name = "DB", allow_negative_numbers = true)]
    pub(crate) min_sqnr: Option<f64>,
    /// Leave alone the nodes whose whole name or operator matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub(crate) keep_float: Vec<String>,
    /// Only choose ranges and round to nearest
    #[arg(long)]
    pub(crate) fast: bool,
    /// Also write a page with the layers ranked by their effect on the outputs
    #[arg(long, value_name = "FILE.html")]
    pub(crate) report: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum RuntimeName {
    /// Whatever it runs fastest on a CPU
    Onnxruntime,
    /// Q/DQ pairs with fixed scales
    Openvino,
    /// Symmetric Q/DQ pairs with fixed scales
    Tensorrt,
}
