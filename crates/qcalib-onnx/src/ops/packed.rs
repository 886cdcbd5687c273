//! The right-hand matrix of a product, laid out once for rten's kernels.

use std::sync::OnceLock;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use crate::error::{Error, Result};

pub(super) enum Packed {
    Floats(Floats),
    Codes(Codes),
    /// A convolution's, made at first use: only its input's size tells whether they are needed.
    Tiles(OnceLock<Vec<Floats>>),
}

pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::Invalid(error.to_string())
}

/// A matrix of `depth` rows and `columns` columns, stored so or as its transpose.
pub(super) fn matrix<T>(
    values: &[T],
    [depth, columns]: [usize; 2],
    is_transposed: bool,
) -> NdTensorView<'_, T, 2> {
    if is_transposed {
        NdTensorView::from_data([columns, depth], values).transposed()
    } else {
        NdTensorView::from_data([depth, columns], values)
    }
}

pub(super) struct Floats {
    matrix: PackedBMatrix<f32>,
    pub(super) shape: [usize; 2],
}

impl Floats {
    /// Neither extent is 0.
    pub(super) fn new(values: &[f32], shape: [usize; 2], is_transposed: bool) -> Self {
        Self {
            matrix: GemmExecutor::<f32>::new().prepack_b(matrix(values, shape, is_transposed)),
            shape,
        }
    }

    /// `a` is whole rows.
    pub(super) fn product(&self, a: &[f32]) -> Result<Vec<f32>> {
        let [depth, columns] = self.shape;
        let mut out = vec![0.0; a.len() / depth * columns];
        let a = GemmInputA::Unpacked(matrix(a, [a.len() / depth, depth], false));
        let b = GemmInputB::Packed(&self.matrix);
        GemmExecutor::<f32>::new().gemm(&mut out, a, b, GemmOptions::default()).map_err(failure)?;
        Ok(out)
    }
}

/// Signed 8-bit codes, multiplied exactly on every CPU.
pub(super) struct Codes {
    matrix: PackedBMatrix<i8>,
    pub(super) shape: [usize; 2],
    pub(super) column_sums: Vec<i32>,
    /// What was added to the stored codes to make them signed.
    pub(super) shift: i32,
    /// x86 without VNNI adds adjacent products in a saturating i16, and these codes could reach it.
    could_saturate: bool,
}

impl Codes {
    /// Neither extent is 0.
    pub(super) fn new(codes: &[i8], shape @ [_, columns]: [usize; 2], shift: i32) -> Self {
        let gemm = GemmExecutor::<u8, i8, i32>::new();
        let mut column_sums = vec![0i32; columns];
        for row in codes.chunks(columns) {
            column_sums
                .iter_mut()
                .zip(row)
                .for_each(|(sum, &code)| *sum = sum.wrapping_add(code.into()));
        }
        let is_safe = codes.chunks_exact(2 * columns).all(|rows| {
            let pairs = rows.iter().zip(&rows[columns..]);
            pairs.fold(true, |is_safe, (&a, &b)| {
                is_safe & ((i16::from(a) + i16::from(b)).abs() <= 128)
            })
        });
        let matrix = gemm.prepack_b(matrix(codes, shape, false));
        Self { matrix, shape, column_sums, shift, could_saturate: gemm.may_saturate() && !is_safe }
    }

    /// `a` is whole rows.
    pub(super) fn product(&self, a: &[u8]) -> Result<Vec<i32>> {
        let [depth, columns] = self.shape;
        let mut out = vec![0; a.len() / depth * columns];
        let mut add = |a: &[u8], beta| {
            let a = GemmInputA::Unpacked(matrix(a, [a.len() / depth, depth], false));
            let options = GemmOptions { beta, ..GemmOptions::default() };
            let b = GemmInputB::Packed(&self.matrix);
            GemmExecutor::<u8, i8, i32>::new().gemm(&mut out, a, b, options).map_err(failure)
        };
        if self.could_saturate {
            // Neither half is over 128, and 2 × 128 × −128 just fits.
            add(&Vec::from_iter(a.iter().map(|code| code / 2)), 0)?;
            add(&Vec::from_iter(a.iter().map(|code| code - code / 2)), 1)?;
        } else {
            add(a, 0)?;
        }
        Ok(out)
    }
}
