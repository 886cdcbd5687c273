//! The forms that a layer can be written in. The rules choose among them.

mod blocks;
mod dialect;
mod fences;
mod layer;
mod pairs;
mod product;
mod transform;
mod weights;

pub(crate) use dialect::{Dialect, MICROSOFT};
pub(crate) use fences::{fence, fence_float_layers};
pub(crate) use layer::{Layer, Planned, Slot};
pub(crate) use pairs::{round_input, round_output};
pub(crate) use product::write_product;
pub(crate) use weights::{look_up, restore_weights, write_bias};
