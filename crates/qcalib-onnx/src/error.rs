//! What can go wrong with a model.

use std::io;

use crate::proto::NodeProto;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be read, run or written. The caller knows the model's path, and adds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes are not an ONNX model.
    #[error("expected an ONNX model, but this is another kind of file, or damaged: {0}")]
    Damaged(String),
    /// The file's IR version is newer than this crate, which might lose some of its fields.
    #[error("the model has IR version {0}, and the newest that can be read is {newest}", newest = crate::proto::IR_VERSION)]
    TooNew(i64),
    /// Weights that are kept in another file could not be read.
    #[error("the external weights of {tensor}: {cause}")]
    #[non_exhaustive]
    ExternalData {
        /// The weights' name.
        tensor: String,
        /// What is wrong, and with which file.
        cause: String,
    },
    /// The model breaks a rule of ONNX, or a tensor does not suit it.
    #[error("{0}")]
    Invalid(String),
    /// The built-in runner cannot compute this node, or not rightly.
    #[error(
        "unsupported operator: {node}: {cause}. Use `--runner onnxruntime`, or dump the \
         activations with another runtime and calibrate the dump (see docs/models.md)"
    )]
    #[non_exhaustive]
    Unsupported {
        /// The node and its operator.
        node: String,
        /// What about it is not supported.
        cause: String,
    },
    /// A node failed on the values that it was given.
    #[error("{node}: {cause}")]
    #[non_exhaustive]
    Failed {
        /// The node and its operator.
        node: String,
        /// What went wrong.
        cause: String,
    },
    /// The model or a run of it is past a limit.
    #[error("{0}")]
    Limit(String),
    /// ONNX Runtime could not be loaded, or reported a fault.
    #[error("ONNX Runtime: {0}")]
    OnnxRuntime(String),
}

impl Error {
    pub(crate) fn unsupported(node: &NodeProto, cause: impl Into<String>) -> Self {
        Self::Unsupported { node: describe(node), cause: cause.into() }
    }

    pub(crate) fn too_much_memory(what: &str, limit: u64) -> Self {
        Self::Limit(format!(
            "{what} takes the run past the memory limit of {limit} bytes (--max-memory)"
        ))
    }

    pub(crate) fn too_many_steps(limit: u64) -> Self {
        Self::Limit(format!(
            "the run's loops go past the limit of {limit} steps (--max-loop-steps)"
        ))
    }

    /// Says which node it came from. A limit also names the nodes around that one.
    pub(crate) fn at(self, node: &NodeProto) -> Self {
        match self {
            Self::Invalid(cause) => Self::Failed { node: describe(node), cause },
            Self::Limit(cause) => Self::Limit(format!("{}: {cause}", describe(node))),
            named => named,
        }
    }
}

/// How messages speak of a node.
pub(crate) fn describe(node: &NodeProto) -> String {
    format!("the {} node {}", node.op_type(), node.label())
}

/// Returns [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::Error::Invalid(format!($($message)*)).into());
        }
    };
}
pub(crate) use ensure;
