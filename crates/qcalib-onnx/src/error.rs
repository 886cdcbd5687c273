//! What can go wrong with a model.

use std::io;
use std::panic::{self, AssertUnwindSafe};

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
    /// The node is of a domain that neither ONNX nor ONNX Runtime defines.
    #[error(
        "{node} is a private operator, of the domain {domain}, so the model cannot be run here. \
         To quantize its weights without running it, leave out --data and --check"
    )]
    #[non_exhaustive]
    Private {
        /// The node and its operator.
        node: String,
        /// The operator's domain.
        domain: String,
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
    /// rten, which computes floats for the built-in runner, turned a node down. It does not tell
    /// whether the node is wrong, or only beyond it.
    #[error("{node}: {cause}. If the model and its inputs are sound, use `--runner onnxruntime`")]
    #[non_exhaustive]
    Declined {
        /// The node and its operator.
        node: String,
        /// In rten's words.
        cause: String,
    },
    /// This crate panicked, which no model should make it do.
    #[error("a fault in qcalib, not in the model: {0}. Please report it")]
    Internal(String),
    /// Folding constants and normalisations has changed the outputs, before anything was rounded.
    #[error(
        "with its constants folded, the float model agrees with itself to only {fidelity:.1} dB: it \
         is too sensitive to be quantized, or this is a fault in qcalib"
    )]
    #[non_exhaustive]
    Rewritten {
        /// Of the worst output.
        fidelity: f64,
    },
    /// The program was built without the runner that was asked for.
    #[error("this runner needs a build with qcalib-onnx's feature `{0}`")]
    NoRunner(&'static str),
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

    pub(crate) fn declined(node: &NodeProto, cause: impl ToString) -> Self {
        Self::Declined { node: describe(node), cause: cause.to_string() }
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
            Self::Internal(cause) => Self::Internal(format!("{}: {cause}", describe(node))),
            named => named,
        }
    }
}

/// How messages speak of a node.
pub(crate) fn describe(node: &NodeProto) -> String {
    format!("the {} node {}", node.op_type(), node.label())
}

/// The result of `call`, or the message of its panic.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(call)).map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        owned.or(panic.downcast_ref().copied()).unwrap_or("no cause was given").into()
    })
}

/// Turns a panic of this crate's own code into [`Error::Internal`].
pub(crate) fn contain<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(call).map_err(Error::Internal)?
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_panic_is_not_blamed_on_the_model() {
        let error = contain::<()>(|| panic!("out of bounds")).unwrap_err();
        let error = error.at(&NodeProto::new("Add", &[], &["y"]));
        assert!(
            matches!(&error, Error::Internal(cause) if cause == "the Add node y: out of bounds")
        );
    }
}
