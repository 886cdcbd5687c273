//! Where a result's figures come from.

use serde::Serialize;

/// The feeds that a result's figures are from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CheckedOn {
    /// The part of the calibration data that was held out of all fitting.
    Calibration,
    /// Others.
    Check,
}
