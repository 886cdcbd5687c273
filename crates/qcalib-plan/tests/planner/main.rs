//! The planner on a made-up subject of a few matrices, and its figures on plain arrays.

mod chain;
mod compensate;
mod fidelity;
mod placement;
mod search;
mod steps;
