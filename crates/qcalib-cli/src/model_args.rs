//! The flags of `quantize` that only an ONNX model takes.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
#[command(next_help_heading = "An ONNX model")]
pub(crate) struct ModelArgs {
    /// Who will run the result [default: onnxruntime]
    #[arg(long, value_enum)]
    pub(crate) runtime: Option<RuntimeName>,
    /// The CPUs that will run the result [default: any]
    #[arg(long, value_enum)]
    pub(crate) cpu: Option<CpuName>,
    /// Store weights in 8 bits, but multiply in float: smaller, and no faster
    #[arg(long)]
    pub(crate) weights_only: bool,
    /// Leave layers in float until the worst output has this fidelity, or fail; 0 writes whatever
    /// comes [default: 20; with --fast or int4, only noise is refused]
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
    /// Leave techniques out, to see what they buy
    #[arg(long, hide = true, value_delimiter = ',')]
    pub(crate) without: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum CpuName {
    /// Right on every CPU, and priced for x86 without VNNI
    Any,
    /// x86 with VNNI; the result may saturate on other x86 CPUs
    X86Vnni,
    /// 64-bit Arm; the result may saturate on x86 without VNNI
    Arm64,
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
