//! Runs models on feeds, and tells how close one is to another.

mod choices;
mod experiments;
mod figures;
mod loaded;
mod padding;
mod parting;
mod reference;
mod runs;
mod scores;
mod taps;

pub use experiments::{is_batch_axis, mask_value_of_real_positions, session_of_outputs};
pub use figures::Figures;
pub use parting::parting;
pub use reference::Reference;
pub(crate) use runs::in_plan;
pub use runs::{Feeds, Runs, digest};
pub(crate) use taps::Taps;
