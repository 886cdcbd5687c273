//! Reads the fields of a case, and keeps a malformed case apart from one that a library refuses.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};
use core::num::TryFromIntError;

use anyhow::{Context, Result, bail, ensure};
use gi_intrinsics::{bf16, f16};
use serde_json::Value;

/// Why an operation has no output.
pub(crate) enum Failure {
    /// The API does not accept the inputs. This alone matches an expected `"error"`.
    Refused(String),
    /// The case is malformed.
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

macro_rules! refusals {
    ($($error:ty),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Refused(error.to_string())
            }
        }
    )+};
}

// The last is a parameter that the API's own types cannot hold, such as a negative axis.
refusals!(qkernels::Error, qstats::Error, qcalib::Error, TryFromIntError);

/// A type that numbers in a vector are read as.
pub(crate) trait Number: Copy {
    fn parse(value: &Value) -> Option<Self>;
}

impl Number for f64 {
    fn parse(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some("nan") => Some(Self::NAN),
            Some("inf") => Some(Self::INFINITY),
            Some("-inf") => Some(Self::NEG_INFINITY),
            _ => value.as_f64(),
        }
    }
}

impl Number for i64 {
    fn parse(value: &Value) -> Option<Self> {
        let is_whole = |x: &f64| x % 1.0 == 0.0 && x.abs() < Self::MAX as f64;
        value.as_i64().or_else(|| value.as_f64().filter(is_whole).map(|x| x as Self))
    }
}

macro_rules! numbers {
    ($($($type:ty),+ => $from:ty, $convert:expr;)+) => {$($(
        impl Number for $type {
            fn parse(value: &Value) -> Option<Self> {
                <$from>::parse(value).and_then($convert)
            }
        }
    )+)+};
}

numbers! {
    f32 => f64, |x| Some(x as f32);
    i8, u8, i16, u16, i32, usize => i64, |x| x.try_into().ok();
    f16, bf16 => u16, |bits| Some(Self::from_bits(bits));
}

fn number<T: Number>(value: &Value) -> Result<T> {
    T::parse(value).with_context(|| format!("{value} is no {}", core::any::type_name::<T>()))
}

/// A list, or `{"runs": [[value, count], …]}`.
pub(crate) fn array<T: Number>(value: &Value) -> Result<Vec<T>> {
    if let Some(list) = value.as_array() {
        return list.iter().map(number).collect();
    }
    let mut values = Vec::new();
    for run in value["runs"].as_array().context("not an array")? {
        let Some([value, count]) = run.as_array().map(Vec::as_slice) else {
            bail!("{run} is no [value, count]");
        };
        let count = number(count)?;
        values.try_reserve(count)?;
        values.resize(values.len() + count, number(value)?);
    }
    Ok(values)
}

fn is_array(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// An array, or a lone number as an array of one.
pub(crate) fn one_or_more<T: Number>(value: &Value) -> Result<Vec<T>> {
    if is_array(value) { array(value) } else { Ok(vec![number(value)?]) }
}

/// A parameter that is either common to all elements or given for each index of an axis.
pub(crate) enum PerAxis<T> {
    Common(T),
    Each(Vec<T>),
}

impl<T: Copy> PerAxis<T> {
    /// The values for `count` indices. A list keeps its length, right or wrong.
    pub(crate) fn spread(&self, count: usize) -> Vec<T> {
        match self {
            Self::Common(value) => vec![*value; count],
            Self::Each(values) => values.clone(),
        }
    }
}

/// One case, or an object within it.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a>(pub(crate) &'a Value);

impl<'a> Case<'a> {
    pub(crate) fn field(self, key: &str) -> Result<&'a Value> {
        self.0.get(key).with_context(|| format!("`{key}` is missing"))
    }

    fn read<T>(self, key: &str, parse: impl FnOnce(&'a Value) -> Result<T>) -> Result<T> {
        parse(self.field(key)?).with_context(|| format!("in `{key}`"))
    }

    /// The result of `read`, if the field is there.
    pub(crate) fn optional<T>(
        self,
        key: &str,
        read: fn(Self, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.get(key).map(|_| read(self, key)).transpose()
    }

    pub(crate) fn text(self, key: &str) -> Result<&'a str> {
        self.read(key, |value| value.as_str().context("not a string"))
    }

    pub(crate) fn flag(self, key: &str) -> Result<bool> {
        let read = |case: Self, key: &str| {
            case.read(key, |value| value.as_bool().context("not a boolean"))
        };
        Ok(self.optional(key, read)?.unwrap_or(false))
    }

    pub(crate) fn number<T: Number>(self, key: &str) -> Result<T> {
        self.read(key, number)
    }

    pub(crate) fn array<T: Number>(self, key: &str) -> Result<Vec<T>> {
        self.read(key, array)
    }

    pub(crate) fn arrays<T: Number>(self, key: &str) -> Result<Vec<Vec<T>>> {
        self.read(key, |value| value.as_array().context("not a list")?.iter().map(array).collect())
    }

    pub(crate) fn pair<T: Number>(self, key: &str) -> Result<[T; 2]> {
        self.read(key, |value| array(value)?.try_into().ok().context("not a pair"))
    }

    pub(crate) fn per_axis<T: Number>(self, key: &str) -> Result<PerAxis<T>> {
        self.read(key, |value| {
            if !is_array(value) {
                return number(value).map(PerAxis::Common);
            }
            ensure!(self.0.get("axis").is_some(), "a list needs an `axis`");
            array(value).map(PerAxis::Each)
        })
    }

    /// The most elements that one of its arrays of runs stands for.
    pub(crate) fn longest_runs(self) -> u64 {
        let len = |value: &Value| -> u64 {
            let runs = value["runs"].as_array().into_iter().flatten();
            runs.filter_map(|run| run[1].as_u64()).fold(0, u64::saturating_add)
        };
        self.0.as_object().and_then(|fields| fields.values().map(len).max()).unwrap_or(0)
    }

    /// The names in `type` and `out_type`. `usual` stands in for a missing `type`.
    pub(crate) fn types(self, usual: &'a str) -> Result<(&'a str, &'a str)> {
        let input = self.optional("type", Self::text)?.unwrap_or(usual);
        Ok((input, self.optional("out_type", Self::text)?.unwrap_or(input)))
    }
}
