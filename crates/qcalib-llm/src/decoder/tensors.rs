//! Where a decoder's weights come from.

use std::fmt::Display;
use std::ops::Range;

use qcalib::Cpu;

use crate::error::Result;

/// A model's tensors, read on demand. It displays as its file.
pub(crate) trait Tensors: Display + Send + Sync {
    /// All that take part in the model's work.
    fn names(&self) -> Vec<&str>;

    /// The last index runs fastest.
    fn shape(&self, name: &str) -> Option<&[usize]>;

    /// Some rows along the last axis of a tensor that exists, as floats.
    fn rows(&self, cpu: Cpu, name: &str, rows: Range<usize>) -> Result<Vec<f32>>;

    /// Gives each value the nearest that a float tensor's type holds.
    fn round_as_stored(&self, cpu: Cpu, name: &str, values: &mut [f32]) -> Result<()>;

    /// The blocks in which the runtime rounds this matrix's input to 8 bits, if it does.
    fn input_block(&self, _name: &str) -> Option<usize> {
        None
    }
}
