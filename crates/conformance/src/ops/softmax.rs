//! The three forms of softmax.

use alloc::vec::Vec;

use anyhow::Result;
use qkernels::softmax::{self, FloatTable, IntegerTable};
use qkernels::{Cpu, bf16, f16};

use super::fields::{Affine, Outcome, output_len, written};
use crate::case::{Case, Number};

/// The fields that every form has.
struct Logits<T> {
    x: Vec<T>,
    output_len: usize,
    row_len: usize,
    beta: f32,
}

impl<T: Number> Logits<T> {
    fn read(case: Case) -> Result<Self> {
        let x = case.array("x")?;
        // A tensor of rank 0 has no rows, which the library refuses as it does empty ones.
        let row_len = case.array("shape")?.pop().unwrap_or(0);
        Ok(Self { output_len: output_len(case, x.len())?, x, row_len, beta: case.number("beta")? })
    }
}

pub(super) fn float(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("f32")?.0, F in [f32, f16, bf16], {
        let Logits::<F> { x, output_len, row_len, beta } = Logits::read(case)?;
        written(output_len, |out| softmax::softmax(cpu, &x, row_len, beta, out))
    })
}

pub(super) fn in_place(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("f32")?.0, F in [f32, f16, bf16], {
        let Logits::<F> { x, output_len, row_len, beta } = Logits::read(case)?;
        written(output_len, |out| {
            qkernels::widen(cpu, &x, out)?;
            softmax::in_place(cpu, out, row_len, beta)
        })
    })
}

macro_rules! table_form {
    ($kernel:ident, $table:ident) => {
        pub(super) fn $kernel(cpu: Cpu, case: Case) -> Outcome {
            let (input, output) = case.types("f32")?;
            let (input_scale, to) = (case.number("s_in")?, Affine::read(case, "out")?);
            with_type!(input, I in [i8, u8], with_type!(output, O in [i8, u8], {
                let Logits::<I> { x, output_len, row_len, beta } = Logits::read(case)?;
                let table = $table::<O>::new(input_scale, beta, to.params()?)?;
                written(output_len, |out| softmax::$kernel(cpu, &x, row_len, &table, out))
            }))
        }
    };
}

table_form!(float_table, FloatTable);
table_form!(integer_table, IntegerTable);
