//! Results as JSON. Scripts rely on their fields: add to them, and never change one.

use qcalib_io::Sink;
use serde::{Serialize, Serializer};

use crate::error::Result;

pub(crate) const VERSION: u32 = 1;

/// An object whose members keep their order.
pub(crate) struct Members<'a, T>(pub(crate) Vec<(&'a str, T)>);

impl<T: Serialize> Serialize for Members<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Infinities become `null`.
pub(crate) fn write(sink: &mut Sink, document: &impl Serialize) -> Result<()> {
    Ok(sink.write(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    })?)
}

/// The f32's exact value, whichever precision it is read at. Adding zero drops the sign of -0.
pub(crate) fn exact(value: f32) -> f64 {
    f64::from(value) + 0.0
}
