//! The types that a layer's weights can have, and the tensors that hold each.

use qcalib_io::Element;

use super::layers::Layer;
use crate::error::{Error, Result};

/// What a checkpoint's linear layers become. All are symmetric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckpointWeights {
    /// 8-bit integers, with a scale for each output.
    #[default]
    Int8,
    /// 4-bit integers, with a scale for each block of inputs.
    Int4,
    /// 8-bit floats (E4M3), with a scale for each output.
    Fp8,
}

impl CheckpointWeights {
    /// `int8`, `int4` or `fp8`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int8 => "int8",
            Self::Int4 => "int4",
            Self::Fp8 => "fp8",
        }
    }

    /// The inputs that share a scale, given those that were `asked` for. `None` is a whole row.
    ///
    /// # Errors
    /// If these weights cannot have such blocks.
    #[doc(hidden)]
    pub fn block(self, asked: Option<usize>) -> Result<Option<usize>> {
        Ok(Format::new(self, asked)?.block())
    }
}

/// A type with its block.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Int8,
    Int4 { block: usize },
    Fp8,
}

/// A tensor of the output, named by what it adds to its source's name.
pub(super) struct Part {
    pub(super) suffix: &'static str,
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
}

impl Format {
    const DEFAULT_BLOCK: usize = 32;

    pub(super) fn new(weights: CheckpointWeights, block: Option<usize>) -> Result<Self> {
        match (weights, block) {
            (CheckpointWeights::Int8, None) => Ok(Self::Int8),
            (CheckpointWeights::Fp8, None) => Ok(Self::Fp8),
            (CheckpointWeights::Int4, _) => match block.unwrap_or(Self::DEFAULT_BLOCK) {
                block @ 16.. if block.is_power_of_two() => Ok(Self::Int4 { block }),
                _ => Err(Error::Usage("--block must be a power of two, and at least 16".into())),
            },
            _ => Err(Error::Usage("--block goes with --weights int4".into())),
        }
    }

    pub(super) fn weights(self) -> CheckpointWeights {
        match self {
            Self::Int8 => CheckpointWeights::Int8,
            Self::Int4 { .. } => CheckpointWeights::Int4,
            Self::Fp8 => CheckpointWeights::Fp8,
        }
    }

    pub(super) fn block(self) -> Option<usize> {
        if let Self::Int4 { block } = self { Some(block) } else { None }
    }

    pub(super) fn is_packed(self) -> bool {
        !matches!(self, Self::Fp8)
    }

    /// The bytes of one output's codes. Integers are packed into whole 32-bit words.
    pub(super) fn row_bytes(self, inputs: usize) -> usize {
        match self {
            Self::Int8 => inputs.next_multiple_of(4),
            Self::Int4 { .. } => inputs / 2,
            Self::Fp8 => inputs,
        }
    }

    /// The codes, the scales and, for packed codes, the shape that they had.
    pub(super) fn parts(self, layer: &Layer) -> Vec<Part> {
        let &Layer { outputs, inputs, .. } = layer;
        let part = |suffix, element, shape: &[usize]| Part { suffix, element, shape: shape.into() };
        let blocks = self.block().map_or(1, |block| inputs / block);
        let scales = part("_scale", layer.scale_element(), &[outputs, blocks]);
        if let Self::Fp8 = self {
            return vec![part("", Element::F8_E4M3, &[outputs, inputs]), scales];
        }
        let packed = part("_packed", Element::I32, &[outputs, self.row_bytes(inputs) / 4]);
        vec![packed, scales, part("_shape", Element::I64, &[2])]
    }
}
