//! Tests of the public API, in one binary so that the kernels are compiled once.

mod channels;
mod collector;
mod common;
mod compensation;
mod distribution;
mod faults;
mod histogram;
mod layer;
mod meter;
mod methods;
mod qcal;
