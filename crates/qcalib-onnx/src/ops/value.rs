//! What flows between nodes.

use crate::error::{Error, Result};
use crate::tensor::Tensor;

#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    /// An input that is left out, an empty optional, or a value that is no longer needed.
    #[default]
    Absent,
    Tensor(Tensor),
    Sequence(Vec<Tensor>),
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl Value {
    pub(crate) fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub(crate) fn into_tensor(self) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Absent => Err(Error::Invalid("expected a tensor, found nothing".into())),
            Self::Sequence(_) => Err(Error::Invalid("expected a tensor, found a sequence".into())),
        }
    }

    pub(crate) fn byte_len(&self) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Tensor(tensor) => tensor.byte_len() as u64,
            Self::Sequence(members) => {
                members.iter().map(|member| (member.byte_len() + size_of::<Tensor>()) as u64).sum()
            }
        }
    }
}
