//! Tables for people, in the command and wherever `table` is asked for as a format.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use qcalib_io::Sink;

use crate::error::Error;
use crate::ranges::Calibration;
use crate::text::{counted, decibels, number, percent, printable};

const TERMINAL_WIDTH: u16 = 100;

/// The first column holds names. It wraps on a terminal; anywhere else, a row is one line.
pub fn write<'a>(
    sink: &mut Sink,
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
    footer: &[String],
) -> Result<(), Error> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(Vec::from_iter(header));
    if sink.is_terminal() {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(TERMINAL_WIDTH);
    }
    table.add_rows(rows.map(|row| Vec::from_iter(row.into_iter().map(|cell| printable(&cell)))));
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

/// Writes each as a line of plain text.
pub fn lines(sink: &mut Sink, lines: &[String]) -> Result<(), Error> {
    Ok(sink.write(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?)
}

/// A row for each tensor, with its range and what that costs.
pub fn calibration(calibration: &Calibration, sink: &mut Sink) -> Result<(), Error> {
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
