//! How ranges are chosen, and the codes that they map to.

use qcalib::{Grid, Method};

use crate::error::{Error, Result};

/// How ranges are chosen, and the codes that they map to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Scheme {
    /// How to choose a range.
    pub method: Method,
    /// Whether to centre the range on zero.
    pub symmetric: bool,
    /// The integer type.
    pub code_type: CodeType,
    /// Whether to use half of the codes, for CPUs whose 8-bit products can saturate.
    pub reduce_range: bool,
}

/// The type of the codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeType {
    /// Signed.
    #[default]
    I8,
    /// Unsigned.
    U8,
}

impl CodeType {
    /// `i8` or `u8`.
    pub fn name(self) -> &'static str {
        match self {
            Self::I8 => "i8",
            Self::U8 => "u8",
        }
    }
}

impl std::str::FromStr for CodeType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::I8, Self::U8].into_iter().find(|code| code.name() == name);
        found.ok_or_else(|| Error::Usage(format!("unknown type {name}: expected i8 or u8")))
    }
}

impl Scheme {
    /// The codes that a range is mapped to.
    pub fn grid(self) -> Grid {
        match (self.code_type, self.reduce_range, self.symmetric) {
            (CodeType::I8, false, false) => Grid::I8,
            (CodeType::I8, false, true) => Grid::I8_SYMMETRIC,
            (CodeType::I8, true, false) => Grid::I8_REDUCED,
            (CodeType::I8, true, true) => Grid::I8_REDUCED_SYMMETRIC,
            (CodeType::U8, false, false) => Grid::U8,
            (CodeType::U8, false, true) => Grid::U8_SYMMETRIC,
            (CodeType::U8, true, false) => Grid::U8_REDUCED,
            (CodeType::U8, true, true) => Grid::U8_REDUCED_SYMMETRIC,
        }
    }
}

/// The method that `--method`, `--power` and `--percentile` stand for. Without a name it is the one
/// whose parameter is given, or else `default`.
pub fn method_by_name(
    name: Option<&str>,
    power: Option<f64>,
    percentile: Option<f64>,
    default: Method,
) -> Result<Method> {
    let name = match name {
        Some(name) => name,
        None if power.is_some() => "lp",
        None if percentile.is_some() => "percentile",
        None => return Ok(default),
    };
    if power.is_some() && name != "lp" {
        return Err(Error::usage("--power goes with --method lp"));
    }
    if percentile.is_some() && name != "percentile" {
        return Err(Error::usage("--percentile goes with --method percentile"));
    }
    Ok(match name {
        "guarded" => Method::GUARDED,
        "lp" => power.map_or(Ok(Method::LP), Method::lp)?,
        "mse" => Method::MSE,
        "minmax" => Method::MIN_MAX,
        "kl" => Method::KL,
        "percentile" => percentile.map_or(Ok(Method::PERCENTILE), Method::percentile)?,
        _ => {
            let known = "guarded, lp, mse, minmax, kl or percentile";
            return Err(Error::Usage(format!("unknown method {name}: expected {known}")));
        }
    })
}
