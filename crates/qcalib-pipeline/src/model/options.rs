//! What to quantize, and how.

use std::path::PathBuf;

use qcalib_onnx::quantize::Runtime;
use qcalib_onnx::{Model, RunOptions};

use crate::error::{Error, Result};
use crate::feeds::FeedOptions;

/// The floor under the worst output, in dB, where the user gives none.
pub(super) const DEFAULT_FLOOR: f64 = 20.0;
const DEFAULT_BLOCK: usize = 32;

/// What [`quantize`](crate::quantize) is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuantizeOptions {
    /// The float model.
    pub model: Model,
    /// The file to write. Past 2 GB, the weights go beside it, under its name and `.data`.
    pub output: PathBuf,
    /// The feeds to calibrate on. Without them, only weights are quantized.
    pub data: Option<FeedOptions>,
    /// The feeds to check the result on, if not `data`.
    pub check: Option<FeedOptions>,
    /// Who will run the result.
    pub runtime: Runtime,
    /// The type of the weights of matrix products.
    pub weights: WeightType,
    /// For int4, the weights that share a scale: 16, 32, 64, 128 or 256. By default 32.
    pub block: Option<usize>,
    /// A floor under the worst output's SQNR in dB, which the job fails rather than miss; 0 turns
    /// the search off. By default int8 aims at 20 dB and warns if it misses, and int4 has no floor.
    pub min_sqnr: Option<f64>,
    /// Globs for the names or operators of nodes to leave in float. Each must match one.
    pub keep_float: Vec<String>,
    /// Whether only to choose ranges and round to nearest.
    pub fast: bool,
    /// Where to write a page about the result.
    pub report: Option<PathBuf>,
    /// Who runs the model now, and within which limits.
    pub run: RunOptions,
}

/// What weights are rounded to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WeightType {
    /// 8-bit integers, with a scale for each output channel.
    #[default]
    Int8,
    /// 4-bit integers, with a scale for each block.
    Int4,
}

impl QuantizeOptions {
    /// Weights alone, in int8, for ONNX Runtime.
    pub fn new(model: Model, output: impl Into<PathBuf>) -> Self {
        Self {
            model,
            output: output.into(),
            data: None,
            check: None,
            runtime: Runtime::default(),
            weights: WeightType::default(),
            block: None,
            min_sqnr: None,
            keep_float: Vec::new(),
            fast: false,
            report: None,
            run: RunOptions::default(),
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let block = self.block.unwrap_or(DEFAULT_BLOCK);
        let fault = match self.min_sqnr {
            _ if self.block.is_some() && self.weights != WeightType::Int4 => {
                "--block goes with --weights int4"
            }
            _ if !(block.is_power_of_two() && (16..=256).contains(&block)) => {
                "--block must be 16, 32, 64, 128 or 256"
            }
            Some(floor) if !(floor.is_finite() && floor >= 0.0) => "--min-sqnr must be 0 or more",
            Some(floor) if floor > 0.0 && self.data.is_none() && self.check.is_none() => {
                "--min-sqnr needs feeds to measure on: add --data"
            }
            _ => return Ok(()),
        };
        Err(Error::usage(fault))
    }

    /// The length of a block, if there are blocks.
    pub(super) fn blocks(&self) -> Option<usize> {
        (self.weights == WeightType::Int4).then(|| self.block.unwrap_or(DEFAULT_BLOCK))
    }

    /// The floor to search for, if any.
    pub(super) fn floor(&self) -> Option<f64> {
        let default = (self.weights == WeightType::Int8).then_some(DEFAULT_FLOOR);
        self.min_sqnr.or(default).filter(|&floor| floor > 0.0)
    }
}
