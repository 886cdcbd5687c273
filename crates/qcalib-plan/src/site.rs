//! A place where weights meet an input.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use qcalib::Axis;
use qcalib::layer::Weights;

use crate::error::Result;
use crate::plan::Reason;
use crate::tuning;

/// One place where weights meet an input. A node may have several, at any depth.
#[derive(Clone, Debug)]
pub struct Site {
    /// What users call it. No other site has this name.
    pub name: String,
    /// The name of its operator in the model's format.
    pub operator: String,
    /// What it computes.
    pub kind: Kind,
    /// Why it must be left as it is, if so. Its weights may then be empty.
    pub untouchable: Option<Reason>,
    /// The tensor that meets the weights.
    pub input: String,
    /// The weights, as they are stored.
    pub weights: Floats,
    /// The weights, seen along their outputs.
    pub axis: Axis,
    /// The weights that an output has for each channel of the input: 1, or a filter's area.
    pub positions: usize,
    /// More than 1 for a grouped convolution.
    pub groups: usize,
    /// One for each output, or none.
    pub bias: Vec<f32>,
    /// Whether a bias can be changed or added at no cost.
    pub takes_bias: bool,
    /// The first site with these very weights, if any other has them. They share their codes.
    pub tie: Option<usize>,
    /// How much it reads and writes. `None` if no feed reaches it.
    pub traffic: Option<Traffic>,
    /// Why the range of its input in the feeds says nothing of that in use, if so.
    pub unknown_range: Option<Reason>,
}

/// What a site computes.
#[derive(Clone, Debug)]
pub enum Kind {
    /// Rows times a matrix.
    Product,
    /// A filter that slides over an input of [batch, channels, …].
    Convolution(Arc<dyn Window>),
    /// A transposed convolution.
    Transposed,
    /// Rows that are looked up.
    Table,
    /// Anything that multiplies in float, for this reason.
    Other(&'static str),
}

/// How a convolution's filter moves.
pub trait Window: fmt::Debug + Send + Sync {
    /// Its movement along each of these spatial extents; `None` if it does not fit in them.
    fn slides(&self, extents: &[usize]) -> Option<Vec<Slide>>;
}

/// A filter's movement along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// The filter's extent.
    pub taps: usize,
    /// From one output to the next.
    pub stride: usize,
    /// From one tap to the next.
    pub dilation: usize,
    /// The zeros before the input.
    pub padding: usize,
    /// The number of outputs.
    pub outputs: usize,
}

/// What passes through a site, as a mean over runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// How often it is computed: not 1 in a branch or a loop.
    pub visits: f64,
    /// The values of its input, in all visits.
    pub read: f64,
    /// The values of its output, in all visits.
    pub written: f64,
}

/// Floats that are shared with the model that holds them.
#[derive(Clone)]
pub struct Floats(Arc<dyn AsRef<[f32]> + Send + Sync>);

impl Floats {
    /// Takes their owner.
    pub fn new(owner: impl AsRef<[f32]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(owner))
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        (*self.0).as_ref()
    }
}

impl fmt::Debug for Floats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} floats", self.len())
    }
}

impl Site {
    /// The number of outputs, or of a table's rows.
    pub fn outputs(&self) -> usize {
        self.axis.extent()
    }

    /// The number of weights of each output.
    pub fn inputs(&self) -> usize {
        self.axis.outer() * self.axis.inner()
    }

    /// Where among the weights an output has its weight for an input.
    pub fn index_of(&self, output: usize, input: usize) -> usize {
        let inner = self.axis.inner();
        (input / inner * self.outputs() + output) * inner + input % inner
    }

    /// Whether its weights may be changed, with no other site the worse for it.
    pub fn owns_its_weights(&self) -> bool {
        self.untouchable.is_none() && self.tie.is_none()
    }

    /// Whether it multiplies rows by a matrix.
    pub fn is_product(&self) -> bool {
        matches!(self.kind, Kind::Product)
    }

    /// Whether it is a product as wide as those that score a language model's tokens.
    pub(crate) fn is_like_a_head(&self) -> bool {
        self.is_product() && self.outputs() > tuning::HEAD_WIDENING * self.inputs()
    }

    /// Whether it is a convolution that is not transposed.
    pub fn is_convolution(&self) -> bool {
        matches!(self.kind, Kind::Convolution(_))
    }

    /// Whether each output reads a single channel. Such kernels add no pairs.
    pub(crate) fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.outputs() && self.inputs() == self.positions
    }

    /// Whether it is a convolution of so few channels that gathering patches takes most of its time.
    pub(crate) fn is_narrow(&self) -> bool {
        self.is_convolution() && self.inputs() <= tuning::NARROW_CHANNELS * self.positions
    }

    pub(crate) fn matrix(&self) -> Result<Weights<'_>> {
        Ok(Weights::new(&self.weights, self.axis)?)
    }

    /// The weights of up to `most` outputs, evenly spread, one output after another.
    pub(crate) fn sample_outputs(&self, most: usize) -> Vec<f32> {
        let (count, inputs) = (most.min(self.outputs()), self.inputs());
        let mut sample = vec![0.0; count * inputs];
        for input in 0..inputs {
            for taken in 0..count {
                let output = taken * self.outputs() / count;
                sample[taken * inputs + input] = self.weights[self.index_of(output, input)];
            }
        }
        sample
    }
}
