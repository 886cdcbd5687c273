//! The one value between choosing and writing.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use qcalib::layer::Rounded;

use crate::transform::Transform;

/// What to do with a model's sites.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// One for each of the network's sites.
    pub forms: Vec<Form>,
    /// The scale of each of the network's linked tensors that may become codes, by its index.
    pub scales: Arc<HashMap<usize, Scale>>,
}

/// What to do with one site. The default leaves it as it is.
#[derive(Clone, Debug, Default)]
pub struct Form {
    /// Its weights, unless they stay in float. Tied sites share theirs.
    pub codes: Option<Arc<Codes>>,
    /// It is `Float` unless the weights are 8-bit codes.
    pub input: Input,
    /// For [`Input::Fixed`]: that of its input, after any transform.
    pub scale: Scale,
    /// For [`Input::PerRow`]: the `u8` zero point that all rows share.
    pub row_zero_point: u8,
    /// Why it gets less than was asked for.
    pub reason: Option<Reason>,
}

/// A site's weights as codes.
#[derive(Debug)]
pub struct Codes {
    /// In the layout of the site's weights, or of those of the first site in its tie.
    pub rounded: Rounded<i8>,
    /// 4 bits, in blocks; or 8, with one scale for each output and no zero points.
    pub precision: Precision,
    /// What the input must go through to meet these weights.
    pub transform: Arc<Transform>,
    /// What to add to the bias, if anything. A head gets it even if it had none.
    pub bias_shift: Vec<f32>,
}

/// A code `q` stands for `step · (q − zero_point)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scale {
    /// From one code to the next.
    pub step: f32,
    /// The code of 0.
    pub zero_point: i32,
}

/// How a site takes its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Input {
    /// As it is, so the site computes in float.
    #[default]
    Float,
    /// As codes, with a scale that was chosen beforehand.
    Fixed,
    /// As `u8` codes, with a scale for each row that is found at run time.
    PerRow,
}

/// The type of a layer's weights or input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// As in the float model.
    Float,
    /// 8-bit integers.
    Int8,
    /// 4-bit integers.
    Int4,
}

/// Why a site computes in float, or has wider weights than were asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The user asked to keep it.
    Kept,
    /// Something about its operator or its weights, in the subject's words.
    Unsuited(String),
    /// The user asked for weights alone.
    WeightsOnly,
    /// A fixed scale needs feeds, and there are none.
    NoFeeds,
    /// The only feed is kept for the check.
    OneFeed,
    /// It is in a branch that was never taken.
    Unreached,
    /// It depends on this input of the model, which is zero in every feed, as a recurrent state
    /// often is.
    IdleInput(String),
    /// Its input is as loud as a waveform, and a fixed scale would lose quiet clips.
    Waveform,
    /// Its input or output is zero in every feed.
    Silent,
    /// It has so many inputs that its sums could leave an `i32`.
    Overflow,
    /// Integers would cost more time than they save.
    Slower,
    /// Its weights are too few to matter, and it would compute in float anyway.
    Few,
    /// Its weights are also those of a site that is no product, such as a table, and so stay at 8
    /// bits.
    SharedWithTable,
    /// It is no matrix product.
    NoInt4,
    /// The runtime takes only whole blocks.
    Ragged,
    /// It makes the model's scores.
    Head,
    /// The accuracy that float buys here costs next to no time.
    Cheap,
    /// The outputs would miss the floor.
    Floor,
}

impl Plan {
    /// How each site takes its input.
    pub fn inputs(&self) -> Vec<Input> {
        self.forms.iter().map(|form| form.input).collect()
    }

    /// The plan with all sites but these left as they are.
    pub fn only(&self, sites: &[usize]) -> Self {
        let mut forms = vec![Form::default(); self.forms.len()];
        for &site in sites {
            forms[site] = self.forms[site].clone();
        }
        Self { forms, scales: self.scales.clone() }
    }
}

impl Form {
    /// How its weights are stored.
    pub fn weights(&self) -> Precision {
        self.codes.as_ref().map_or(Precision::Float, |codes| codes.precision)
    }

    /// The block of its input's rotation, or 0.
    pub fn rotation(&self) -> usize {
        self.codes.as_ref().map_or(0, |codes| codes.transform.block())
    }
}

impl Precision {
    /// `float`, `int8` or `int4`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Int8 => "int8",
            Self::Int4 => "int4",
        }
    }

    /// Of one weight, with floats taken as `f32`.
    pub fn bits(self) -> u32 {
        match self {
            Self::Float => 32,
            Self::Int8 => 8,
            Self::Int4 => 4,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Kept => "--keep-float names it",
            Self::Unsuited(why) => why,
            Self::WeightsOnly => "--weights-only was given",
            Self::NoFeeds => "there is no --data",
            Self::OneFeed => "one feed cannot both fix its range and check it",
            Self::Unreached => "no feed reaches it",
            Self::IdleInput(name) => return write!(f, "the input {name} is zero in every feed"),
            Self::Waveform => "a fixed scale would lose a quiet waveform",
            Self::Silent => "its input or output is zero in every feed",
            Self::Overflow => "its sums could overflow 32 bits",
            Self::Slower => "it would be slower in integers",
            Self::Few => "integers would save neither time nor space",
            Self::SharedWithTable => "its weights are shared",
            Self::NoInt4 => "only matrix products take int4",
            Self::Ragged => "its inputs fill no whole blocks",
            Self::Head => "it is the output head",
            Self::Cheap => "that is more exact, at next to no cost",
            Self::Floor => "the outputs would miss the floor",
        })
    }
}
