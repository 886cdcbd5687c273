//! A matrix of 8-bit weights, packed for the exact product of `qkernels`.

use std::borrow::Cow;

use qkernels::linear::{self, Weights};
use qkernels::{Cpu, QuantParams};

use crate::error::{Error, Result};
use crate::tensor::{Data, Tensor};

/// Codes of one signedness, whichever they were stored in.
pub(super) struct Shifted<'a, T: Clone> {
    pub(super) codes: Cow<'a, [T]>,
    /// What was added to the stored codes, and so must be added to their zero point.
    pub(super) shift: i32,
}

pub(super) fn unsigned(x: &Tensor) -> Result<Shifted<'_, u8>> {
    match &x.data {
        Data::U8(codes) => Ok(Shifted { codes: Cow::Borrowed(codes), shift: 0 }),
        Data::I8(codes) => {
            Ok(Shifted { codes: codes.iter().map(|&code| code as u8 ^ 128).collect(), shift: 128 })
        }
        _ => Err(x.mismatch("8-bit codes")),
    }
}

pub(super) fn signed(x: &Tensor) -> Result<Shifted<'_, i8>> {
    match &x.data {
        Data::I8(codes) => Ok(Shifted { codes: Cow::Borrowed(codes), shift: 0 }),
        Data::U8(codes) => {
            let codes = codes.iter().map(|&code| (code ^ 128) as i8).collect();
            Ok(Shifted { codes, shift: -128 })
        }
        _ => Err(x.mismatch("8-bit codes")),
    }
}

/// `depth` rows and `columns` columns, packed without zero points, as those may come at run time.
pub(super) struct Codes {
    packed: linear::Packed<u8, Vec<u8>>,
    column_sums: Vec<i32>,
    /// As for [`Shifted`].
    pub(super) shift: i32,
}

impl Codes {
    pub(super) fn new(cpu: Cpu, weights: Weights, shift: i32) -> Result<Self> {
        let input = QuantParams::from_scale(1.0, 0).map_err(unfit)?;
        let packed = weights.pack(input, vec![0; weights.packed_bytes()]).map_err(unfit)?;
        let mut column_sums = vec![0; packed.outputs()];
        linear::matmul_acc(cpu, &vec![1; packed.inputs()], &packed, &mut column_sums)
            .map_err(unfit)?;
        Ok(Self { packed, column_sums, shift })
    }

    /// The depth and the columns.
    pub(super) fn shape(&self) -> [usize; 2] {
        [self.packed.inputs(), self.packed.outputs()]
    }

    /// Σ (a − its row's zero point) × (weight − its column's), for whole rows of `a`.
    pub(super) fn product(
        &self,
        cpu: Cpu,
        a: &[u8],
        row_zeros: &[i32],
        column_zeros: &[i32],
    ) -> Result<Vec<i32>> {
        let [depth, columns] = self.shape();
        let mut sums = vec![0; a.len() / depth * columns];
        linear::matmul_acc(cpu, a, &self.packed, &mut sums).map_err(unfit)?;
        let has_column_zeros = column_zeros.iter().any(|&zero| zero != 0);
        for ((sums, row), &zero) in sums.chunks_mut(columns).zip(a.chunks(depth)).zip(row_zeros) {
            if zero != 0 {
                subtract_multiple(sums, zero, &self.column_sums);
            }
            if has_column_zeros {
                let centred = row.iter().map(|&code| i32::from(code) - zero);
                subtract_multiple(sums, centred.fold(0, i32::wrapping_add), column_zeros);
            }
        }
        Ok(sums)
    }
}

fn subtract_multiple(sums: &mut [i32], factor: i32, terms: &[i32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = sum.wrapping_sub(term.wrapping_mul(factor));
    }
}

/// Weights that are empty, or whose sums could pass 32 bits.
pub(super) fn unfit(error: qkernels::Error) -> Error {
    Error::Invalid(format!("its weights cannot be multiplied exactly: {error}"))
}
