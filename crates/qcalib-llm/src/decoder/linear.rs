//! A linear layer, and the matrix product behind it.

use std::borrow::Cow;
use std::sync::Arc;

use qcalib::{Axis, Cpu};
use qcalib_plan::Floats;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::{Layout, Matrix};

/// `left` times `right`, row after row.
pub(super) fn product(
    left: Matrix<f32>,
    right: Matrix<f32>,
    options: GemmOptions<f32, f32, f32>,
) -> Vec<f32> {
    let mut out = vec![0.0; left.size(0) * right.size(1)];
    GemmExecutor::<f32>::new()
        .gemm(&mut out, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options)
        .expect("the shapes were checked when the model was opened");
    out
}

pub(crate) struct Linear {
    /// Its tensors are this with `.weight` and `.bias`.
    pub(crate) module: String,
    /// A row for each output.
    pub(crate) weights: Arc<Vec<f32>>,
    /// One for each output, or none.
    pub(crate) bias: Vec<f32>,
    pub(crate) inputs: usize,
    /// The blocks in which its input is rounded to 8 bits, if it is.
    pub(super) input_block: Option<usize>,
}

impl Linear {
    pub(crate) fn name(&self) -> String {
        format!("{}.weight", self.module)
    }

    pub(crate) fn axis(&self) -> Axis {
        Axis::new(1, self.weights.len() / self.inputs, self.inputs).expect("a vector holds as many")
    }

    /// Its weights, without a copy.
    pub(crate) fn shared(&self) -> Floats {
        struct Shared(Arc<Vec<f32>>);
        impl AsRef<[f32]> for Shared {
            fn as_ref(&self) -> &[f32] {
                &self.0
            }
        }
        Floats::new(Shared(Arc::clone(&self.weights)))
    }

    pub(crate) fn apply(&self, cpu: Cpu, x: &[f32]) -> Vec<f32> {
        self.multiply(&self.as_read(cpu, x))
    }

    /// The input as the runtime multiplies it.
    pub(crate) fn as_read<'a>(&self, cpu: Cpu, x: &'a [f32]) -> Cow<'a, [f32]> {
        const NO_FRACTION: f32 = 12_582_912.0;
        let Some(block) = self.input_block else { return x.into() };
        let mut rounded = x.to_vec();
        cpu.for_each_part(&mut rounded, 256 * block, |_, blocks| {
            for block in blocks.chunks_exact_mut(block) {
                // Magnitudes order as their bits do, and integers take a faster loop.
                let peak = block.iter().map(|x| x.abs().to_bits()).max().unwrap_or_default();
                let scale = (f32::from_bits(peak) / 127.0).max(f32::MIN_POSITIVE);
                block
                    .iter_mut()
                    .for_each(|x| *x = (*x / scale + NO_FRACTION - NO_FRACTION) * scale);
            }
        });
        rounded.into()
    }

    /// Takes rows that are already [as they are read](Self::as_read).
    pub(crate) fn multiply(&self, x: &[f32]) -> Vec<f32> {
        let rows =
            |values| Matrix::from_data([<[f32]>::len(values) / self.inputs, self.inputs], values);
        let bias = (!self.bias.is_empty()).then_some(BiasVector::Row(&self.bias[..]));
        product(
            rows(x),
            rows(&self.weights).transposed(),
            GemmOptions { bias, ..Default::default() },
        )
    }
}
