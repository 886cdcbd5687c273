//! Where results go, and the forms that they take.

pub(crate) mod export;
pub(crate) mod json;
mod sink;
pub(crate) mod table;

pub(crate) use sink::Sink;
