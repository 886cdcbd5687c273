//! How close two outputs are.
//!
//! Plain SQNR counts whatever is large as signal: an offset that all scores share, an entry that is
//! banned at −10⁹, boxes in pixels beside scores. Fidelity is the SQNR of the worst part of an
//! output that tells one input from another, and so is never above the plain figure.
//!
//! A [`Lens`] finds an output's parts in its float values. Looking through it at two versions of the
//! output gives an [`Agreement`], and agreements add up over runs.

mod agreement;
mod lens;
mod part;
mod scores;
mod sizes;
mod view;

pub use agreement::{Agreement, Closeness, Fidelity, decibels, noise_at};
pub use lens::Lens;
pub use scores::Scores;
pub use view::View;
