//! Compares an operation's output with a case's `expected`.

use alloc::vec::Vec;
use core::fmt::Debug;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::case::{Case, Number, one_or_more};

/// What an operation gave. A lone number is a list of one.
pub(crate) enum Output {
    Integers(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    /// A choice, which must be among those listed.
    Choice(i64),
    Fields(Vec<(&'static str, Output)>),
}

macro_rules! outputs {
    ($($($type:ty),+ => $variant:ident;)+) => {$($(
        impl From<Vec<$type>> for Output {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values.into_iter().map(Into::into).collect())
            }
        }

        impl From<$type> for Output {
            fn from(value: $type) -> Self {
                vec![value].into()
            }
        }
    )+)+};
}

outputs! {
    i8, u8, i16, u16, i32, u32, i64 => Integers;
    f32 => F32;
    f64 => F64;
}

#[derive(Clone, Copy)]
struct Tolerance {
    abs: f64,
    rel: f64,
}

impl Tolerance {
    fn of(case: Case) -> Result<Self> {
        let Some(value) = case.0.get("tolerance") else { return Ok(Self { abs: 0.0, rel: 0.0 }) };
        let part = |key| Case(value).optional::<f64>(key, Case::number);
        let (abs, rel) = (part("abs")?, part("rel")?);
        ensure!(abs.or(rel).is_some(), "`tolerance` has neither `abs` nor `rel`");
        Ok(Self { abs: abs.unwrap_or(0.0), rel: rel.unwrap_or(0.0) })
    }

    fn allows(self, difference: f64, want: f64) -> bool {
        want.is_finite() && difference.abs() <= self.abs + self.rel * want.abs()
    }

    fn matches(self, got: f64, want: f64) -> bool {
        got == want || (got.is_nan() && want.is_nan()) || self.allows(got - want, want)
    }
}

pub(crate) fn check(case: Case, output: &Output) -> Result<()> {
    compare(output, case.field("expected")?, Tolerance::of(case)?)
}

fn compare(output: &Output, expected: &Value, tolerance: Tolerance) -> Result<()> {
    match output {
        Output::Integers(got) => each(got, expected, |got, want| {
            tolerance.allows(got.abs_diff(want) as f64, want as f64)
        }),
        Output::F32(got) => {
            each(got, expected, |got, want| tolerance.matches(got.into(), want.into()))
        }
        Output::F64(got) => each(got, expected, |got, want| tolerance.matches(got, want)),
        Output::Choice(got) => {
            ensure!(one_or_more(expected)?.contains(got), "got {got}, expected one of {expected}");
            Ok(())
        }
        Output::Fields(fields) => {
            let wanted = expected.as_object().filter(|wanted| !wanted.is_empty());
            for (key, want) in wanted.context("`expected` has no fields")? {
                let field = fields.iter().find(|(name, _)| name == key);
                let (_, got) = field.with_context(|| format!("the result has no `{key}`"))?;
                compare(got, want, tolerance).with_context(|| format!("in `{key}`"))?;
            }
            Ok(())
        }
    }
}

fn each<T: Number + Debug>(
    got: &[T],
    expected: &Value,
    matches: impl Fn(T, T) -> bool,
) -> Result<()> {
    let want: Vec<T> = one_or_more(expected).context("in `expected`")?;
    ensure!(got.len() == want.len(), "got {} values, expected {}", got.len(), want.len());
    for (index, (&got, &want)) in got.iter().zip(&want).enumerate() {
        ensure!(matches(got, want), "got {got:?} at index {index}, expected {want:?}");
    }
    Ok(())
}
