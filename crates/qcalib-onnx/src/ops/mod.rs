//! Computes one node at a time.
//!
//! rten does the float arithmetic that takes time: products, convolutions, norms, transcendental
//! functions. The kernels here are for what it gets wrong, refuses, or has no types for.

mod arithmetic;
mod attention;
mod broadcast;
mod call;
mod cast;
mod codes;
mod conv;
mod delegate;
mod growth;
mod indexing;
mod integer_products;
mod layout;
mod machine;
mod movement;
mod operator;
mod packed;
mod pool;
mod products;
mod quantize;
mod recurrent;
mod reduce;
mod resize;
mod select;
mod sequence;
mod unary;
mod value;
mod weight_blocks;
mod winograd;

pub(crate) use call::position;
pub(crate) use machine::{Machine, Threads};
pub(crate) use movement::{concat, slice_axis};
pub(crate) use operator::Operator;
pub(crate) use value::Value;
