//! What a session asks of a runner.

use crate::error::Result;
use crate::tensor::Tensor;

/// Takes a wanted tensor with its index, and returns how many of its bytes it keeps.
pub(super) type Visitor<'a> = dyn FnMut(usize, Tensor) -> u64 + Send + 'a;

/// A runner that has loaded a model whose outputs are the wanted tensors.
pub(super) trait Engine: Send + Sync {
    /// `inputs` suit the model's, and are in their order.
    fn run(&self, inputs: Vec<Tensor>, visit: &mut Visitor) -> Result<()>;
}
