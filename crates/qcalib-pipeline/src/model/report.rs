//! The page about a quantized model.

use askama::Template;
use plotters::prelude::*;
use qcalib_onnx::quantize::{Input, Layout, Network};

use super::agreement;
use super::ladder::Change;
use super::result::{CheckedOn, LayerResult, Precision, Quantization};
use super::search::Search;
use crate::error::{Error, Result};
use crate::report::{CHOSEN, CLIPPED, Drawn, FONT, GRID};
use crate::text::{counted, decibels, number, printable};

/// The plans along the ladder that are run for the curve.
const MEASURED_POINTS: usize = 4;

/// Accuracy against the percentage of the layers' work that has left the precision asked for.
#[derive(Debug, Default)]
pub(super) struct Curve {
    predicted: Vec<(f64, f64)>,
    measured: Vec<(f64, f64)>,
    written: Option<(f64, f64)>,
}

impl Curve {
    pub(super) fn of(network: &Network, search: &mut Search, taken: Option<usize>) -> Result<Self> {
        let (layout, ladder) = (Layout::of(network), &search.ladder);
        let has_blocks =
            ladder.plan.layers.iter().flat_map(|layer| &layer.weights).any(|codes| codes.bits == 4);
        let is_wide = ladder.plan.layers.iter().map(|layer| match has_blocks {
            true => layer.weights.as_ref().is_none_or(|codes| codes.bits > 4),
            false => layer.input == Input::Float,
        });
        let mut is_wide = Vec::from_iter(is_wide);
        let works = Vec::from_iter((0..is_wide.len()).map(|layer| 100.0 * layout.work(layer)));
        let share = |is_wide: &[bool]| {
            works.iter().zip(is_wide).map(|(work, &is)| work * f64::from(is)).sum::<f64>()
        };
        let mut shares = vec![share(&is_wide)];
        for step in &ladder.steps {
            is_wide[step.layer] |= !matches!(step.change, Change::Input(Input::PerRow(_)));
            shares.push(share(&is_wide));
        }
        let (start, last) = (taken.unwrap_or(0), shares.len() - 1);
        for point in 0..MEASURED_POINTS {
            let wanted =
                shares[0] + (shares[last] - shares[0]) * point as f64 / MEASURED_POINTS as f64;
            search.score(shares.partition_point(|&share| share < wanted).min(last))?;
        }
        let offset = search.score(start)? - agreement::decibels(search.ladder.noise_after(start));
        let predicted = |taken: usize| {
            (shares[taken], agreement::decibels(search.ladder.noise_after(taken)) + offset)
        };
        let is_finite = |point: &(f64, f64)| point.1.is_finite();
        Ok(Self {
            predicted: (0..=last).map(predicted).filter(is_finite).collect(),
            measured: search
                .scores
                .iter()
                .map(|(&taken, &score)| (shares[taken], score))
                .filter(is_finite)
                .collect(),
            written: Some(predicted(start)).filter(is_finite),
        })
    }

    fn draw(&self) -> Drawn<String> {
        let mut svg = String::new();
        let heights = || self.measured.iter().map(|point| point.1);
        let Some((low, high)) = heights().reduce(f64::min).zip(heights().reduce(f64::max)) else {
            return Ok(svg);
        };
        let (low, high) = (low - 2.0, high + 6.0);
        let area = SVGBackend::with_string(&mut svg, (1080, 300)).into_drawing_area();
        let mut chart =
            (ChartBuilder::on(&area).margin(12).x_label_area_size(28).y_label_area_size(56))
                .build_cartesian_2d(0.0..100.0, low..high)?;
        (chart
            .configure_mesh()
            .label_style(FONT)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .y_labels(6))
        .x_label_formatter(&|share| format!("{share:.0}%"))
        .y_label_formatter(&|sqnr| format!("{sqnr:.0} dB"))
        .draw()?;
        let line = Vec::from_iter(
            self.predicted.iter().copied().filter(|point| (low..high).contains(&point.1)),
        );
        chart.draw_series([PathElement::new(line, CHOSEN.stroke_width(2))])?;
        chart.draw_series(self.written.map(|point| Circle::new(point, 9, CLIPPED.filled())))?;
        chart.draw_series(
            self.measured.iter().map(|&point| Circle::new(point, 4, CHOSEN.filled())),
        )?;
        area.present()?;
        drop(chart);
        drop(area);
        Ok(svg)
    }
}

#[derive(Template)]
#[template(path = "model.html")]
struct Page {
    name: String,
    basis: String,
    figures: Vec<(String, &'static str)>,
    warnings: Vec<String>,
    outputs: Vec<[String; 5]>,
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
        bar: (100.0 * agreement::noise_at(sqnr(layer) - sqnr(ranked[0]))) as u32,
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
                format!("Checked on the calibration data, {runs}; --check takes others.")
            }
            None => "Not checked: there were no feeds.".into(),
        },
        figures: vec![
            (
                or_dash(
                    outputs.iter().filter_map(|output| output.sqnr).reduce(f64::min).map(decibels),
                ),
                "worst output",
            ),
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
            let (cosine, top1) =
                (output.cosine.map(|x| format!("{x:.6}")), format!("{:.1}%", 100.0 * output.top1));
            [
                printable(&output.name),
                or_dash(output.sqnr.map(decibels)),
                or_dash(cosine),
                top1,
                or_dash(output.kld.map(number)),
            ]
        })),
        curve: curve.draw().map_err(Error::input)?,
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
    let apart = counted(layer.float_channels, "channel");
    text.extend((layer.float_channels > 0).then(|| format!(", {apart} apart in float")));
    text.extend(layer.reason.as_ref().map(|reason| format!(": {reason}")));
    text
}
