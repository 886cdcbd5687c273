//! What quantizing an exported folder did.

use qcalib_io::Sink;
use serde::Serialize;

use crate::error::Error;
use crate::json::{self, Members, VERSION};
use crate::model::Quantization;

/// What [`quantize_export`](crate::quantize_export) did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QuantizedExport {
    /// Each ONNX file's name and result.
    pub files: Vec<(String, Quantization)>,
}

impl QuantizedExport {
    /// Writes it as JSON.
    pub fn write_json(&self, sink: &mut Sink) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Document<'a, File> {
            version: u32,
            files: Members<'a, File>,
        }
        let files = self.files.iter().map(|(name, result)| (&**name, result.document()));
        json::write(sink, &Document { version: VERSION, files: Members(files.collect()) })
    }
}
