//! Samples of text, as the tokens that a model takes.

mod conventions;
mod samples;
mod tokenizer;
mod vocabulary;

pub use tokenizer::{Tokenizer, Tokens};
