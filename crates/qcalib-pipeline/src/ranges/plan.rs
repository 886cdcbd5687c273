//! What a calibration is to do.

use qcalib::{Filter, Method};
use qkernels::Rounding;

use crate::scheme::Scheme;
use crate::tensors::NonFinite;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) scheme: Scheme,
    /// For ties: that of whoever will quantize with the ranges.
    pub(crate) rounding: Rounding,
    pub(crate) axis: Option<isize>,
    pub(crate) filter: Filter,
    pub(crate) non_finite: NonFinite,
    pub(crate) needs: Needs,
}

impl Plan {
    /// Whether channels go without histograms, given that a second pass measures the rest.
    pub(crate) fn needs_only_extremes(self) -> bool {
        self.axis.is_some()
            && self.scheme.method == Method::MIN_MAX
            && self.needs == Needs::Measurements
    }
}

/// How much the outputs say. Each level costs time, and includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Needs {
    Ranges,
    /// An estimate is enough to warn from.
    Warnings,
    /// A second pass, where the values can be read again.
    Measurements,
    Report,
}
