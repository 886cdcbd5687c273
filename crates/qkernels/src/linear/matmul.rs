//! The matrix product: checks, threads, and the cut into strips.

use core::ops::Range;

use bytemuck::must_cast_slice;
use gi_intrinsics::Cpu;

use super::{
    strip::{COLUMNS, ROWS, Scratch, Strip},
    weights::{Line, PANEL, Packed, panel_lines},
};
use crate::{
    AccRequantizer, Code, Error,
    affine::Columns,
    error::{check_len, check_one_or_each, check_rows},
};

/// The products in one thread's part: about a tenth of a millisecond of work.
const GRAIN: usize = 1 << 22;

/// `Σ (x − its zero point)·(weight − its zero point) + bias` for each row of `x` and each output,
/// exactly. `x` is `[rows, inputs]` and `out` is `[rows, outputs]`.
///
/// The working memory is on the stack: 5 KB on bare metal, and 25 KB elsewhere.
///
/// # Errors
/// [`Error::PartialRow`] for `x`; [`Error::Length`] unless `out` has as many rows.
pub fn matmul_acc<Q: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    weights: &Packed<Q, B>,
    out: &mut [i32],
) -> Result<(), Error> {
    Product::new(x, weights, out.len())?
        .run(cpu, out, |_| |sums: &[i32], out: &mut [i32]| out.copy_from_slice(sums));
    Ok(())
}

/// [`matmul_acc`], then [`requantize_acc`](crate::requantize_acc) with a requantizer for each
/// output, or one for all. It takes 5 KB more of the stack.
///
/// # Errors
/// Those of [`matmul_acc`]; [`Error::Length`] or [`Error::MixedMethods`] for the requantizers.
pub fn matmul<Q: Code, O: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    weights: &Packed<Q, B>,
    requantizers: &[AccRequantizer<O>],
    out: &mut [O],
) -> Result<(), Error> {
    const { assert!(COLUMNS <= Columns::<O>::MOST) };
    check_one_or_each(weights.outputs(), requantizers.len())?;
    let requantizers = Columns::new(requantizers)?;
    Product::new(x, weights, out.len())?
        .run(cpu, out, |columns| requantizers.prepare(cpu, columns));
    Ok(())
}

#[derive(Clone, Copy)]
struct Product<'a> {
    x: &'a [u8],
    flip: u8,
    lines: &'a [Line],
    inputs: usize,
    outputs: usize,
}

impl<'a> Product<'a> {
    fn new<Q: Code, B: AsRef<[u8]>>(
        x: &'a [Q],
        weights: &'a Packed<Q, B>,
        out: usize,
    ) -> Result<Self, Error> {
        let (inputs, outputs) = (weights.inputs(), weights.outputs());
        check_rows(x.len(), inputs)?;
        check_len((x.len() / inputs).checked_mul(outputs).ok_or(Error::ShapeOverflow)?, out)?;
        Ok(Self { x: must_cast_slice(x), flip: Q::FLIP, lines: weights.lines(), inputs, outputs })
    }

    /// `finisher(columns)` gives what turns the sums of those columns of a row into results.
    fn run<O: Send, F: Fn(&[i32], &mut [O])>(
        self,
        cpu: Cpu,
        out: &mut [O],
        finisher: impl Fn(Range<usize>) -> F + Sync,
    ) {
        let Self { x, flip, lines, inputs, outputs } = self;
        // Threads share out rows, or the columns of a lone row.
        let is_lone = x.len() == inputs;
        let unit = if is_lone { COLUMNS } else { outputs.saturating_mul(ROWS) };
        cpu.for_each_part(out, (GRAIN / inputs).max(1).next_multiple_of(unit), |start, out| {
            let (first, width) = if is_lone { (start, out.len()) } else { (0, outputs) };
            let x = &x[start / outputs * inputs..][..out.len() / width * inputs];
            let scratch = &mut Scratch::new();
            // These weights stay in the cache while all rows pass.
            for column in (0..width).step_by(COLUMNS) {
                let columns = COLUMNS.min(width - column);
                let finish = finisher(first + column..first + column + columns);
                let panels = &lines[(first + column) / PANEL * panel_lines(inputs)..];
                for (x, out) in x
                    .chunks(inputs.saturating_mul(ROWS))
                    .zip(out.chunks_mut(width.saturating_mul(ROWS)))
                {
                    cpu.run(Strip { x, flip, inputs, panels, columns, scratch });
                    for (sums, out) in scratch.sums.iter().zip(out.chunks_mut(width)) {
                        finish(&sums[..columns], &mut out[column..][..columns]);
                    }
                }
            }
        });
    }
}
