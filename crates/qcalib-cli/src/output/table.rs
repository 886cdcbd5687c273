//! Results as a table that fits in 100 columns.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

use crate::calibration::{Calibration, envelope};
use crate::text::{counted, decibels, number, percent, printable};

const WIDTH: u16 = 100;

/// The first column holds names, and is the only one that wraps.
pub(crate) fn write<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        if index == 0 {
            column.set_padding((0, 0));
        } else {
            column.set_padding((2, 0)).set_constraint(ColumnConstraint::ContentWidth);
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(out, "{}", table.trim_fmt())
}

pub(crate) fn calibration(out: &mut dyn Write, calibration: &Calibration) -> io::Result<()> {
    let Calibration { plan, cpu, tensors, .. } = calibration;
    let rows = tensors.iter().map(|tensor| {
        let (range, cost) = (envelope(&tensor.ranges), tensor.cost);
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
    write(out, ["tensor", "min", "max", "low", "high", "SQNR", "clipped"], rows)?;
    let count = counted(tensors.len(), "tensor");
    writeln!(out, "\n{count}: {}, on {}", plan.describe(), cpu.backend())?;
    if plan.axis.is_some() {
        writeln!(out, "low and high span all channels; --format json has each channel's range")?;
    }
    if tensors.iter().any(|tensor| !tensor.cost.measured) {
        writeln!(out, "~ estimated from the histogram, as is the clipped share")?;
    }
    Ok(())
}
