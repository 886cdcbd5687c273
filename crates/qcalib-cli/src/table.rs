//! Results as tables, and where they go.

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
pub(crate) use qcalib_pipeline::table::*;
use qcalib_pipeline::text::{counted, decibels, number, percent};
use qcalib_pipeline::{Comparison, Destination, Error, Sink};

pub(crate) fn comparison(comparison: &Comparison, sink: &mut Sink) -> Result<(), Error> {
    let Comparison { tensors, unmatched, .. } = comparison;
    let rows = tensors.iter().map(|tensor| {
        [
            tensor.name.clone(),
            match tensor.broken {
                0 => decibels(tensor.sqnr),
                broken => format!("{broken} non-finite"),
            },
            format!("{:.6}", tensor.cosine),
            number(tensor.mse),
            percent(tensor.clip_rate),
            number(tensor.kld),
        ]
    });
    let mut footer = vec![format!("{}, worst first", counted(tensors.len(), "tensor"))];
    if !unmatched.is_empty() {
        footer.extend([String::new(), "Not compared:".into()]);
        footer.extend(unmatched.iter().map(|(name, reason)| format!("{name} {reason}")));
    }
    write(sink, ["tensor", "SQNR", "cosine", "MSE", "clipped", "KLD"], rows, &footer)
}

pub(crate) fn sizes(before: u64, after: u64) -> String {
    let share = after as f64 / before as f64;
    format!("{} to {}, {share:.2} of the size", DecimalBytes(before), DecimalBytes(after))
}

pub(crate) fn destination(output: Option<PathBuf>) -> Destination {
    output.map_or(Destination::StandardOutput, Destination::File)
}

/// Prints a summary, so that it is not mixed into any of `outputs`.
pub(crate) fn summarize(
    outputs: &[&Path],
    write: impl FnOnce(&mut Sink) -> Result<(), Error>,
) -> Result<(), Error> {
    let is_taken = outputs.iter().copied().any(Sink::names_standard_output);
    write(&mut if is_taken { Sink::standard_error() } else { Sink::standard_output() })
}
