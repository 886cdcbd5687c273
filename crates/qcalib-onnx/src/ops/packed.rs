//! The right-hand matrix of a product, laid out once for the kernels.

use std::sync::OnceLock;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use super::codes::Codes;
use crate::error::{Error, Result};

pub(super) enum Packed {
    Floats(Floats),
    /// One matrix, or one for each group of a convolution.
    Codes(Vec<Codes>),
    /// A convolution's, made at first use: only its input's size tells whether they are needed.
    Tiles(OnceLock<Vec<Floats>>),
}

/// For a kernel that refuses sizes which were checked here before.
pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::Internal(error.to_string())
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
