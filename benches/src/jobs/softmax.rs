//! Softmax jobs. The number in a name is the row length.

use anyhow::Result;
use qkernels::Cpu;
use qkernels::softmax::{self, FloatTable, IntegerTable};

use super::job::{Job, Layout, Prepare, params};
use crate::call::{BoxedCall, writing};
use crate::case::{Affine, Case};
use crate::data::Data;
use crate::results::Tolerance;

/// Gives the codes a standard deviation of two logits.
const LOGITS: Affine = Affine { scale: 0.1, zero_point: 0 };
const PROBABILITIES: Affine = Affine { scale: 1.0 / 256.0, zero_point: -128 };

pub(super) fn jobs() -> Vec<Job> {
    let rows = |name: &str, row: usize, data, prepare: Prepare| {
        let job = Job::new(&format!("{name}/{row}"), data, prepare);
        Job { affine: Some((LOGITS, PROBABILITIES)), ..job }.laid_out(Layout::Rows(row)).copying()
    };
    let lengths = [10, 128, 1000, 32000];
    let mut jobs = Vec::new();
    jobs.extend(lengths.map(|row| {
        rows("softmax_i8", row, &[Data::Codes], float_table)
            .within(|_| Tolerance::WITHIN_ONE)
            .raced()
    }));
    jobs.extend(lengths.map(|row| {
        rows("softmax_f32", row, &[Data::Floats], float)
            .within(|_| Tolerance { absolute: 1e-9, relative: 1e-3 })
            .raced()
    }));
    jobs.extend([10, 1000].map(|row| rows("softmax_integer", row, &[Data::Codes], integer_table)));
    jobs
}

fn float(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, row) = (case.input::<f32>(0), case.problem.shape[1]);
    Ok(writing(x.len(), move |out| Ok(softmax::softmax(cpu, x, row, 1.0, out)?)))
}

fn float_table(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, row) = (case.input::<i8>(0), case.problem.shape[1]);
    let table = FloatTable::new(case.problem.a.scale, 1.0, params(case.problem.out)?)?;
    Ok(writing(x.len(), move |out| Ok(softmax::float_table(cpu, x, row, &table, out)?)))
}

fn integer_table(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, row) = (case.input::<i8>(0), case.problem.shape[1]);
    let table = IntegerTable::new(case.problem.a.scale, 1.0, params(case.problem.out)?)?;
    Ok(writing(x.len(), move |out| Ok(softmax::integer_table(cpu, x, row, &table, out)?)))
}
