//! Rewrites a float model by a plan. It knows operators, and what each runtime fuses, but not how
//! the plan was chosen.
//!
//! This is the seam to `qcalib-pipeline`, which requires this crate's exact version. It is no part
//! of the stable API.

mod channels;
mod cost;
mod edit;
mod find;
mod flow;
mod layer;
mod network;
mod placement;
mod plan;
mod prepare;
mod probe;
mod rescale;
mod write;

pub use channels::Group;
pub use layer::{Kind, Layer, Window};
pub use network::Network;
pub use placement::Layout;
pub use plan::{Codes, Input, LayerPlan, Plan, Runtime};
pub use prepare::{node_labels, prepare};
