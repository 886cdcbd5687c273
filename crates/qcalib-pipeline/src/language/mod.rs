//! The jobs for language models, and the text that they are run on.

mod compare;
mod gguf;
mod json;
mod options;
mod texts;
#[cfg(feature = "text")]
mod windows;

pub use compare::{CompareLanguageModelsOptions, LanguageComparison, compare_language_models};
pub use gguf::{GgufOptions, QuantizedGguf, quantize_gguf};
pub(crate) use json::{SummaryJson, WrittenJson};
pub(crate) use options::Home;
pub use options::TextOptions;
pub use texts::Checked;
pub(crate) use texts::Texts;
