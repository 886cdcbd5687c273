//! Range calibration.
