//! The page about a quantized model.

use askama::Template;
use plotters::prelude::*;
use qcalib_plan::fidelity::noise_at;
use qcalib_plan::{Curve, Point, Precision};

use super::result::{LayerResult, Quantization, worst};
use crate::checked::CheckedOn;
use crate::error::{Error, Result};
use crate::report::{CHOSEN, CLIPPED, Drawn, FONT, GRID};
use crate::text::{counted, decibels, number, printable};

/// Empty if nothing was measured.
fn draw(curve: &Curve) -> Drawn<String> {
    let mut svg = String::new();
    let heights = || curve.measured.iter().map(|point| point.fidelity);
    let Some((low, high)) = heights().reduce(f64::min).zip(heights().reduce(f64::max)) else {
        return Ok(svg);
    };
    let (low, high) = (low - 2.0, high + 6.0);
    let area = SVGBackend::with_string(&mut svg, (1080, 300)).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .margin_right(24)
        .x_label_area_size(28)
        .y_label_area_size(56)
        .build_cartesian_2d(0.0..100.0, low..high)?;
    chart
        .configure_mesh()
        .label_style(FONT)
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .y_labels(6)
        .x_label_formatter(&|share| format!("{share:.0}%"))
        .y_label_formatter(&|fidelity| format!("{fidelity:.0} dB"))
        .draw()?;
    let place = |point: &Point| (100.0 * point.share, point.fidelity);
    let visible = curve.predicted.iter().filter(|point| (low..high).contains(&point.fidelity));
    chart.draw_series([PathElement::new(
        Vec::from_iter(visible.map(place)),
        CHOSEN.stroke_width(2),
    )])?;
    chart.draw_series(
        curve.chosen.iter().map(|point| Circle::new(place(point), 9, CLIPPED.filled())),
    )?;
    chart.draw_series(
        curve.measured.iter().map(|point| Circle::new(place(point), 4, CHOSEN.filled())),
    )?;
    area.present()?;
    drop(chart);
    drop(area);
    Ok(svg)
}

#[derive(Template)]
#[template(path = "model.html")]
struct Page {
    name: String,
    basis: String,
    figures: Vec<(String, &'static str)>,
    warnings: Vec<String>,
    outputs: Vec<[String; 7]>,
    curve: String,
    layers: Vec<Row>,
}

struct Row {
    name: String,
    operator: String,
    sqnr: String,
    /// Its effect, in percent of the worst layer's.
    bar: u32,
    treatment: String,
}

pub(super) fn render(name: &str, result: &Quantization, curve: &Curve) -> Result<String> {
    let Quantization { outputs, layers, bytes_before, bytes_after, .. } = result;
    let mut ranked = Vec::from_iter(layers);
    let sqnr = |layer: &LayerResult| layer.sqnr.unwrap_or(f64::INFINITY);
    ranked.sort_by(|a, b| sqnr(a).total_cmp(&sqnr(b)));
    let row = |layer: &&LayerResult| Row {
        name: printable(&layer.name),
        operator: printable(&layer.operator),
        sqnr: layer.sqnr.map_or("-".into(), decibels),
        bar: (100.0 * noise_at(sqnr(layer) - sqnr(ranked[0]))) as u32,
        treatment: printable(&treatment(layer)),
    };
    let count =
        |is: fn(&LayerResult) -> bool| layers.iter().filter(|layer| is(layer)).count().to_string();
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    let runs = counted(result.runs, "feed");
    let page = Page {
        name: printable(name),
        basis: match result.checked_on {
            Some(CheckedOn::Check) => format!("Checked on {runs} that it was not calibrated on."),
            Some(CheckedOn::Calibration) => {
                format!("Checked on {runs} that were held out of the calibration data.")
            }
            None => "Not checked: there were no feeds.".into(),
        },
        figures: vec![
            (or_dash(worst(outputs).map(|output| decibels(output.fidelity))), "worst fidelity"),
            (or_dash(result.speed.map(|speed| format!("{speed:.1}×"))), "estimated speed"),
            (format!("{:.0}%", 100.0 * *bytes_after as f64 / *bytes_before as f64), "of the size"),
            (count(|layer| layer.activations != Precision::Float), "layers in integers"),
            (
                count(|layer| {
                    layer.activations == Precision::Float && layer.weights != Precision::Float
                }),
                "with weights alone",
            ),
            (count(|layer| layer.weights == Precision::Float), "in float"),
        ],
        warnings: result.warnings.iter().map(|warning| printable(warning)).collect(),
        outputs: Vec::from_iter(outputs.iter().map(|output| {
            [
                printable(&output.name),
                decibels(output.fidelity),
                or_dash(output.worst_part.as_deref().map(printable)),
                or_dash(output.sqnr.map(decibels)),
                or_dash(output.cosine.map(|cosine| format!("{cosine:.6}"))),
                or_dash(output.top1.map(|top1| format!("{:.1}%", 100.0 * top1))),
                or_dash(output.kld.map(number)),
            ]
        })),
        curve: draw(curve).map_err(Error::input)?,
        layers: ranked.iter().map(row).collect(),
    };
    page.render().map_err(Error::input)
}

/// What was done to a layer, and why.
fn treatment(layer: &LayerResult) -> String {
    let mut text = match (layer.weights, layer.activations) {
        (Precision::Float, _) => "float".into(),
        (weights, Precision::Float) => format!("{} weights", weights.name()),
        _ if layer.per_row => "int8, a scale for each row".into(),
        _ => String::from("int8, a fixed scale"),
    };
    text.extend((layer.smoothing > 0.0).then(|| format!(", smoothed by {}", layer.smoothing)));
    text.extend((layer.rotation > 0).then(|| format!(", rotated by {}", layer.rotation)));
    text.extend(layer.reason.as_ref().map(|reason| format!(": {reason}")));
    text
}
