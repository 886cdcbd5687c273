//! What the user asked for, and which feeds serve which purpose.

use crate::target::Target;
use crate::tuning;

/// What to make of a model.
#[derive(Clone, Debug)]
pub struct Request {
    /// Who will run the result.
    pub target: Target,
    /// The weights that share a scale, if products are to get 4 bits.
    pub int4_block: Option<usize>,
    /// Whether every input stays in float.
    pub weights_only: bool,
    /// The fidelity to search for, in dB. Without one there is no search.
    pub floor: Option<f64>,
    /// What not to use.
    pub without: Vec<Technique>,
    /// Whether to weigh every layer and to draw the curve, even if no search needs that.
    pub explain: bool,
}

/// A way to keep accuracy, which can be turned off to see what it buys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Technique {
    /// SmoothQuant and equalization.
    Smoothing,
    /// QuaRot.
    Rotation,
    /// Rounding against the Hessian, and the search for each block's scale.
    Gptq,
    /// Taking the mean error of rounding off the bias.
    BiasCorrection,
    /// A scale for each row, found at run time.
    RowScales,
    /// Giving up a little time for much accuracy, where no floor asks for it.
    CheapSteps,
}

impl Technique {
    /// Each, with its name on the command line.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Smoothing, "smoothing"),
        (Self::Rotation, "rotation"),
        (Self::Gptq, "gptq"),
        (Self::BiasCorrection, "bias-correction"),
        (Self::RowScales, "row-scales"),
        (Self::CheapSteps, "cheap-steps"),
    ];
}

impl Request {
    /// Int8 with every technique, and no search.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            int4_block: None,
            weights_only: false,
            floor: None,
            without: Vec::new(),
            explain: false,
        }
    }

    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }
}

/// Which of a subject's runs serve which purpose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// Those that every statistic is taken from.
    pub fitting: Vec<usize>,
    /// Those that plans are scored on. Nothing is fitted to them.
    pub held_out: Vec<usize>,
    /// Whether the inputs are made up. Such runs can show that a layer does harm, but no more.
    pub is_made_up: bool,
}

impl Split {
    /// Holds a quarter of the user's feeds out: at least one, and at most 32.
    pub fn of_feeds(count: usize) -> Self {
        let held_out = (count / 4).clamp(1, tuning::MOST_HELD_OUT).min(count);
        Self {
            fitting: (held_out..count).collect(),
            held_out: (0..held_out).collect(),
            is_made_up: false,
        }
    }

    /// Fits nothing to inputs that were made up.
    pub fn of_made_up(count: usize) -> Self {
        Self { fitting: Vec::new(), held_out: (0..count).collect(), is_made_up: true }
    }
}
