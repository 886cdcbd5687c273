//! The results of quantizing and comparing ONNX models, as tables.

use std::collections::{BTreeMap, BTreeSet};

use qcalib_pipeline::text::{counted, decibels, listed, number, printable};
use qcalib_pipeline::{
    CheckedOn, Error, LayerResult, ModelComparison, OutputFigures, Precision, Quantization,
    QuantizedExport, Sink,
};

use crate::table::{self, sizes};

/// Outputs whose names agree up to a number, as a cache's do, share a row if there are this many.
const FEWEST_IN_A_ROW: usize = 4;

pub(crate) fn quantized_export(result: &QuantizedExport, sink: &mut Sink) -> Result<(), Error> {
    let mut text = String::new();
    for (name, result) in &result.files {
        let summary = Sink::capture(|sink| quantization(result, sink))?;
        text += &format!("{}\n{}\n", printable(name), String::from_utf8_lossy(&summary));
    }
    table::lines(sink, &Vec::from_iter(text.trim_end().lines().map(String::from)))
}

pub(crate) fn quantization(result: &Quantization, sink: &mut Sink) -> Result<(), Error> {
    let runs = counted(result.runs, "feed");
    let mut cost = sizes(result.bytes_before, result.bytes_after);
    cost.extend(result.speed.map(|speed| format!("; an estimated {speed:.1} times the speed")));
    cost.extend(result.speed_with_dot_products.map(|speed| format!(", or {speed:.1} with VNNI")));
    let mut footer = vec![cost];
    footer.push(match result.checked_on {
        Some(CheckedOn::Calibration) => {
            format!("figures are from {runs} held out of the calibration data")
        }
        Some(_) => format!("figures are from the --check data, {runs}"),
        None => "the result was not checked: --check takes feeds to run it on".into(),
    });
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for layer in &result.layers {
        let form = match (layer.weights, layer.activations) {
            (Precision::Float, _) => "in float".into(),
            (weights, Precision::Float) => format!("with {} weights", weights.name()),
            _ => String::from("in int8"),
        };
        alike.entry((layer.reason.as_deref(), form)).or_default().push(layer);
    }
    for ((reason, form), layers) in alike {
        let count = format!("{} {form}", counted(layers.len(), "layer"));
        let Some(reason) = reason else {
            footer.push(count);
            continue;
        };
        footer.push(format!("{count} ({}): {reason}", shares(&layers, result)));
        for layer in layers {
            tracing::info!("{} is {form}: {reason}", layer.name);
        }
    }
    outputs(&result.outputs, &footer, sink)
}

/// Such as "LSTM; 12% of the time, 30% of the bytes".
fn shares(layers: &[&LayerResult], result: &Quantization) -> String {
    let operators = listed(BTreeSet::from_iter(layers.iter().map(|layer| &layer.operator)));
    let time = layers.iter().filter_map(|layer| layer.time_share).reduce(|a, b| a + b);
    let time = time.map(|share| format!("{:.0}% of the time, ", 100.0 * share)).unwrap_or_default();
    let bytes =
        layers.iter().map(|layer| layer.bytes).sum::<u64>() as f64 / result.bytes_after as f64;
    format!("{operators}; {time}{:.0}% of the bytes", 100.0 * bytes.min(1.0))
}

pub(crate) fn comparison(result: &ModelComparison, sink: &mut Sink) -> Result<(), Error> {
    let sizes = sizes(result.bytes_before, result.bytes_after);
    let mut footer = vec![format!("{sizes}, on {}", counted(result.runs, "feed"))];
    if !result.parting.is_empty() {
        footer.extend([String::new(), "The models part at:".into()]);
        footer.extend(
            result.parting.iter().map(|(name, sqnr)| format!("{:>9}  {name}", decibels(*sqnr))),
        );
    }
    outputs(&result.outputs, &footer, sink)
}

/// A column that no output has a figure for is left out.
fn outputs(outputs: &[OutputFigures], footer: &[String], sink: &mut Sink) -> Result<(), Error> {
    if outputs.is_empty() {
        return table::lines(sink, footer);
    }
    let header =
        ["output", "fidelity", "SQNR", "cosine", "top-1", "KLD", "other shape", "worst part"];
    let cells = |(name, output): (String, &OutputFigures)| {
        [
            Some(name),
            Some(decibels(output.fidelity)),
            output.sqnr.map(decibels),
            output.cosine.map(|cosine| format!("{cosine:.6}")),
            output.top1.map(|top1| format!("{:.1}%", 100.0 * top1)),
            output.kld.map(number),
            (output.reshaped > 0).then(|| counted(output.reshaped, "feed")),
            output.worst_part.clone(),
        ]
    };
    let rows = Vec::from_iter(named_rows(outputs).into_iter().map(cells));
    let columns = Vec::from_iter(
        (0..header.len()).filter(|&column| rows.iter().any(|row| row[column].is_some())),
    );
    let shown = |row: &[Option<String>; 8]| {
        Vec::from_iter(columns.iter().map(|&column| row[column].clone().unwrap_or("-".into())))
    };
    let header = Vec::from_iter(columns.iter().map(|&column| header[column]));
    table::write(sink, header, rows.iter().map(shown), footer)
}

/// Each output by its name, but only the worst of a family that holds no scores.
fn named_rows(outputs: &[OutputFigures]) -> Vec<(String, &OutputFigures)> {
    fn stem(output: &OutputFigures) -> Option<&str> {
        let (stem, _) = output.name.split_once(|c: char| c.is_ascii_digit())?;
        (!stem.is_empty() && output.top1.is_none()).then_some(stem)
    }
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for output in outputs {
        families.entry(stem(output)).or_default().push(output);
    }
    let mut rows = Vec::new();
    for output in outputs {
        let family = &families[&stem(output)];
        match stem(output).filter(|_| family.len() >= FEWEST_IN_A_ROW) {
            None => rows.push((output.name.clone(), output)),
            Some(stem) if family[0].name == output.name => {
                let worst = family.iter().min_by(|a, b| a.fidelity.total_cmp(&b.fidelity));
                rows.extend(
                    worst.map(|&worst| (format!("{stem}* (worst of {})", family.len()), worst)),
                );
            }
            Some(_) => {}
        }
    }
    rows
}
