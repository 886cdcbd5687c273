//! What to quantize, and how.

use std::path::PathBuf;

use qcalib_onnx::{Model, RunOptions};
use qcalib_plan::{Processor, Request, Runtime, Target, Technique};

use crate::error::{Error, Result};
use crate::feeds::FeedOptions;

/// The floor under the worst output's fidelity, in dB, where the user gives none.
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
    /// The feeds to calibrate on. Without them, products scale each row at run time.
    pub data: Option<FeedOptions>,
    /// The feeds to check the result on, if not those held out of `data`. They steer nothing.
    pub check: Option<FeedOptions>,
    /// Who will run the result.
    pub runtime: Runtime,
    /// The CPUs that it will run on.
    pub processor: Processor,
    /// Whether every layer is to multiply in float, which makes a model smaller but no faster.
    pub weights_only: bool,
    /// The type of the weights of matrix products.
    pub weights: WeightType,
    /// For int4, the weights that share a scale: 16, 32, 64, 128 or 256. By default 32.
    pub block: Option<usize>,
    /// A floor under the worst output's fidelity in dB, which the job fails rather than miss; with 0
    /// it writes whatever comes. By default it is 20, but with `fast` or int4 only noise is refused.
    pub min_sqnr: Option<f64>,
    /// Globs for the names or operators of nodes to leave in float. Each must match one.
    pub keep_float: Vec<String>,
    /// Whether only to choose ranges and round to nearest.
    pub fast: bool,
    /// Where to write a page about the result.
    pub report: Option<PathBuf>,
    /// Who runs the model now, and within which limits.
    pub run: RunOptions,
    /// Techniques to leave out, to see what they buy.
    #[doc(hidden)]
    pub without: Vec<Technique>,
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
    /// Int8 for ONNX Runtime on any CPU, without feeds.
    pub fn new(model: Model, output: impl Into<PathBuf>) -> Self {
        Self {
            model,
            output: output.into(),
            data: None,
            check: None,
            runtime: Runtime::default(),
            processor: Processor::default(),
            weights_only: false,
            weights: WeightType::default(),
            block: None,
            min_sqnr: None,
            keep_float: Vec::new(),
            fast: false,
            report: None,
            run: RunOptions::default(),
            without: Vec::new(),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let block = self.block.unwrap_or(DEFAULT_BLOCK);
        let fault = match self.min_sqnr {
            _ if self.block.is_some() && self.weights != WeightType::Int4 => {
                "--block goes with --weights int4"
            }
            _ if !(block.is_power_of_two() && (16..=256).contains(&block)) => {
                "--block must be 16, 32, 64, 128 or 256"
            }
            _ if self.weights_only && self.weights == WeightType::Int4 => {
                "--weights-only is not for --weights int4"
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

    /// The fidelity under which nothing is written, unless only noise is refused.
    pub(super) fn floor(&self) -> Option<f64> {
        let default = (self.weights == WeightType::Int8 && !self.fast).then_some(DEFAULT_FLOOR);
        self.min_sqnr.or(default).filter(|&floor| floor > 0.0)
    }

    /// Whether a model without feeds is run on made-up ones.
    pub(super) fn tries_made_up_inputs(&self) -> bool {
        !self.fast
            && (self.floor().is_some() || self.weights == WeightType::Int8 && !self.weights_only)
    }

    pub(super) fn target(&self) -> Target {
        Target::new(self.runtime, self.processor)
    }

    pub(super) fn request(&self) -> Request {
        let all = Technique::ALL.map(|(technique, _)| technique);
        Request {
            target: self.target(),
            int4_block: self.blocks(),
            weights_only: self.weights_only,
            floor: self.floor().filter(|_| !self.fast),
            without: if self.fast { all.into() } else { self.without.clone() },
            explain: self.report.is_some(),
        }
    }
}
