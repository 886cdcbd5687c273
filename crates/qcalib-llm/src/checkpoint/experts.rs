//! Cuts a tensor that holds all the experts of a block into the layers that a loader takes.
//!
//! No loader takes codes for such a tensor. But where a family's first checkpoints had a layer for
//! each expert, transformers restores those and joins them again.

use qcalib_io::Array;

use super::layers::{Layer, Storage};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Experts {
    gate: &'static str,
    up: &'static str,
    down: &'static str,
    /// Whether each expert is stored as [inputs, outputs].
    is_transposed: bool,
    /// Whether the loader takes nothing but single layers.
    pub(super) must_be_cut: bool,
}

impl Experts {
    const QWEN: Self = Self {
        gate: "gate_proj",
        up: "up_proj",
        down: "down_proj",
        is_transposed: false,
        must_be_cut: false,
    };

    /// The form that is named for this family in the table.
    pub(super) fn named(family: &str) -> Option<Self> {
        match family {
            "qwen2_moe" => Some(Self::QWEN),
            "mixtral" => Some(Self { gate: "w1", up: "w3", down: "w2", ..Self::QWEN }),
            "llama4" => Some(Self { is_transposed: true, must_be_cut: true, ..Self::QWEN }),
            _ => None,
        }
    }

    /// `None` if the tensor is not of a known form.
    pub(super) fn cut(self, array: &Array) -> Option<Vec<Layer<'_>>> {
        let (block, own) = array.name().rsplit_once(".experts.")?;
        let modules = match own {
            "gate_up_proj" => &[self.gate, self.up][..],
            "up_proj" => &[self.up],
            "down_proj" => &[self.down],
            _ => return None,
        };
        let &[experts, rows, columns] = array.shape() else { return None };
        let (width, inputs) = if self.is_transposed { (columns, rows) } else { (rows, columns) };
        let outputs = width.is_multiple_of(modules.len()).then_some(width / modules.len())?;
        let layer = |expert: usize, (place, module): (usize, &&str)| {
            let start = expert * rows * columns;
            let storage = match self.is_transposed {
                true => Storage::Columns { start, first: place * outputs, width },
                false => Storage::Rows { start: start + place * outputs * inputs },
            };
            let name = format!("{block}.experts.{expert}.{module}.weight");
            Layer { name, outputs, inputs, array, storage }
        };
        let of_expert =
            |expert| modules.iter().enumerate().map(move |module| layer(expert, module));
        Some((0..experts).flat_map(of_expert).collect())
    }
}
