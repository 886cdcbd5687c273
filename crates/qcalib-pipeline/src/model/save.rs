//! Writes a model, with external data if it is too large for one file.

use std::io::{self, Write};
use std::path::Path;

use qcalib_io::Sink;
use qcalib_onnx::Model;

use crate::error::{Result, bail};

/// Outputs that wait to be committed together, each with how writing it went.
type Written = Vec<(Sink, Result<()>)>;

/// Writes to `sink`, which is for `path`, and counts the bytes.
pub(crate) fn save(
    model: &Model,
    mut sink: Sink,
    path: &Path,
    inputs: &[&Path],
) -> Result<(Written, u64)> {
    let _span = tracing::info_span!("write the model").entered();
    let as_io = |error| match error {
        qcalib_onnx::Error::Io(error) => error,
        other => io::Error::other(other),
    };
    if let bytes @ ..=Model::MAX_FILE_BYTES = model.byte_len() {
        let outcome = sink.write(|out| model.write(out).map_err(as_io));
        return Ok((vec![(sink, outcome.map_err(Into::into))], bytes));
    }
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(location) =
        name.filter(|_| !Sink::names_standard_output(path)).map(|name| format!("{name}.data"))
    else {
        bail!(
            "{}: a model over 2 GB needs a file with a UTF-8 name, to put its data beside",
            path.display()
        );
    };
    let mut data = Sink::open(&path.with_file_name(&location), inputs)?;
    let (mut graph, mut bytes) = (Vec::new(), 0);
    data.write(|out| {
        let counted = Counted { out, bytes: &mut bytes };
        model.write_with_external_data(&mut graph, counted, &location).map_err(as_io)
    })?;
    let outcome = sink.write(|out| out.write_all(&graph));
    Ok((vec![(data, Ok(())), (sink, outcome.map_err(Into::into))], bytes + graph.len() as u64))
}

struct Counted<'a> {
    out: &'a mut dyn Write,
    bytes: &'a mut u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|&written| *self.bytes += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
