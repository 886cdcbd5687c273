//! `--report`: one HTML page that needs no script and no other file.

mod plot;

use anyhow::Result;
use askama::Template;

use crate::calibration::{Calibration, Detail, Tensor, envelope};
use crate::text::{counted, decibels, number, percent, printable};
use crate::warnings::{self, LOW_SQNR};

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    summary: String,
    low_sqnr: f64,
    low_count: usize,
    warned_count: usize,
    worst: String,
    median: String,
    overview: String,
    cards: Vec<Card>,
    skipped: Vec<String>,
}

/// One tensor.
struct Card {
    /// Its place in the overview, from 1.
    place: usize,
    name: String,
    sqnr: String,
    is_low: bool,
    facts: String,
    warnings: Vec<String>,
    histogram: String,
    span: [String; 2],
    methods: Vec<MethodRow>,
}

struct MethodRow {
    name: &'static str,
    is_chosen: bool,
    cells: [String; 4],
}

pub(crate) fn render(calibration: &Calibration) -> Result<String> {
    let _span = tracing::info_span!("report").entered();
    let Calibration { plan, tensors, skipped, .. } = calibration;
    let cards = calibration.worst_first().into_iter().filter_map(|(index, tensor)| {
        tensor.detail.as_ref().map(|detail| card(calibration, index, tensor, detail))
    });
    let cards: Vec<_> = cards.collect::<Result<_>>()?;
    let page = Page {
        summary: format!("{}: {}", counted(tensors.len(), "tensor"), plan.describe()),
        low_sqnr: LOW_SQNR,
        low_count: cards.iter().filter(|card| card.is_low).count(),
        warned_count: cards.iter().filter(|card| !card.warnings.is_empty()).count(),
        worst: cards[0].sqnr.clone(),
        median: cards[cards.len() / 2].sqnr.clone(),
        overview: plot::overview(tensors)?,
        skipped: skipped.iter().map(|(name, why)| printable(&format!("{name} {why}"))).collect(),
        cards,
    };
    Ok(page.render()?)
}

fn card(calibration: &Calibration, index: usize, tensor: &Tensor, detail: &Detail) -> Result<Card> {
    let (plan, statistics, cost) = (calibration.plan, &tensor.statistics, tensor.cost);
    let scales = match (plan.axis, &tensor.quantizer) {
        (Some(_), _) => counted(tensor.ranges.len(), "channel"),
        (None, quantizer) => {
            let (scale, zero_point) = (number(quantizer.scales()[0]), quantizer.zero_points()[0]);
            format!("scale {scale} · zero point {zero_point}")
        }
    };
    let methods = detail.alternatives.iter().map(|other| MethodRow {
        name: other.method.name(),
        is_chosen: other.method == plan.method,
        cells: [
            number(other.envelope.low()),
            number(other.envelope.high()),
            decibels(other.cost.sqnr),
            percent(other.cost.clip_rate),
        ],
    });
    Ok(Card {
        place: index + 1,
        name: printable(&tensor.name),
        sqnr: format!("{}{}", if cost.measured { "" } else { "~" }, decibels(cost.sqnr)),
        is_low: cost.sqnr < LOW_SQNR,
        facts: format!(
            "{} · mean {} · std {} · {:.1}% zeros · {scales}",
            counted(statistics.count, "value"),
            number(statistics.mean),
            number(statistics.std),
            100.0 * statistics.sparsity,
        ),
        warnings: warnings::of(tensor, plan),
        histogram: plot::histogram(detail, envelope(&tensor.ranges))?,
        span: [detail.span.low(), detail.span.high()].map(number),
        methods: methods.collect(),
    })
}
