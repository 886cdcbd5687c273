//! An ONNX model as the planner's subject: it is prepared, its sites are found, and a plan is
//! written into it.
//!
//! This is the seam to `qcalib-pipeline`, which requires this crate's exact version. It is no part
//! of the stable API.

mod changes;
mod find;
mod fold_transforms;
mod groups;
mod halves;
mod links;
mod prepare;
mod prepared;
mod probe;
mod rescale;
mod shared_floats;
mod subject;
mod survey;
mod ties;
mod tracer;
mod unknown_ranges;
mod write;

pub use find::Unclaimed;
pub use prepare::{node_labels, prepare};
pub use prepared::Prepared;
pub use subject::OnnxSubject;

pub use crate::check::{
    Feeds, Figures, Reference, Runs, digest, is_batch_axis, mask_value_of_real_positions, parting,
    session_of_outputs,
};
