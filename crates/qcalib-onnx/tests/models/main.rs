//! Models through the public interface.

mod files;
mod operators;
mod run;
mod sessions;
