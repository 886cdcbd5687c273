//! Results as tables, and where they go.

use std::path::{Path, PathBuf};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use indicatif::DecimalBytes;
use qcalib_pipeline::text::{counted, decibels, number, percent, printable};
use qcalib_pipeline::{Calibration, Comparison, CompressedCheckpoint, Destination, Error, Sink};

const TERMINAL_WIDTH: u16 = 100;

/// The first column holds names. It wraps on a terminal; anywhere else, a row is one line.
pub(crate) fn write<const N: usize>(
    sink: &mut Sink,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    footer: &[String],
) -> Result<(), Error> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    if sink.is_terminal() {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(TERMINAL_WIDTH);
    }
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        if index == 0 {
            column.set_padding((0, 0));
        } else {
            column.set_padding((2, 0)).set_constraint(ColumnConstraint::ContentWidth);
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    sink.write(|out| writeln!(out, "{}\n", table.trim_fmt()))?;
    lines(sink, footer)
}

pub(crate) fn lines(sink: &mut Sink, lines: &[String]) -> Result<(), Error> {
    Ok(sink.write(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?)
}

pub(crate) fn calibration(calibration: &Calibration, sink: &mut Sink) -> Result<(), Error> {
    let Calibration { tensors, axis, backend, .. } = calibration;
    let rows = tensors.iter().map(|tensor| {
        let (range, cost) = (tensor.envelope(), tensor.cost);
        let about = if cost.measured { "" } else { "~" };
        [
            tensor.name.clone(),
            number(tensor.statistics.min),
            number(tensor.statistics.max),
            number(range.low()),
            number(range.high()),
            format!("{about}{}", decibels(cost.sqnr)),
            percent(cost.clip_rate),
        ]
    });
    let count = counted(tensors.len(), "tensor");
    let mut footer = vec![format!("{count}: {}, on {backend}", calibration.describe())];
    if axis.is_some() {
        footer
            .push("low and high span all channels; --format json has each channel's range".into());
    }
    if tensors.iter().any(|tensor| !tensor.cost.measured) {
        footer.push("~ estimated from the histogram, as is the clipped share".into());
    }
    write(sink, ["tensor", "min", "max", "low", "high", "SQNR", "clipped"], rows, &footer)
}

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

pub(crate) fn compressed(checkpoint: &CompressedCheckpoint, sink: &mut Sink) -> Result<(), Error> {
    let CompressedCheckpoint { tensors, weights, block, .. } = checkpoint;
    let rows = tensors
        .iter()
        .map(|tensor| [tensor.name.clone(), format!("{:?}", tensor.shape), decibels(tensor.sqnr)]);
    let scales = block.map_or("per output".into(), |block| format!("in blocks of {block}"));
    let sizes = sizes(checkpoint.bytes_before, checkpoint.bytes_after);
    let count = counted(tensors.len(), "tensor");
    let footer = format!("{count}: {}, {scales}; {sizes}", weights.name());
    write(sink, ["tensor", "shape", "SQNR"], rows, &[footer])
}

pub(crate) fn sizes(before: u64, after: u64) -> String {
    let share = after as f64 / before as f64;
    format!("{} to {}, {share:.2} of the size", DecimalBytes(before), DecimalBytes(after))
}

pub(crate) fn destination(output: Option<PathBuf>) -> Destination {
    output.map_or(Destination::StandardOutput, Destination::File)
}

/// Writes a summary to `file` or else prints it, so that it is not mixed into any of `outputs`.
pub(crate) fn summarize(
    file: Option<&Path>,
    outputs: &[&Path],
    write: impl FnOnce(&mut Sink) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut sink = match file {
        Some(path) => Sink::open(path, outputs)?,
        None if outputs.iter().copied().any(Sink::names_standard_output) => Sink::standard_error(),
        None => Sink::standard_output(),
    };
    write(&mut sink)?;
    Ok(sink.commit()?)
}
