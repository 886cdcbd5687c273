//! The page of a calibration.

use askama::Template;

use super::plot::{self, Drawn};
use crate::error::{Error, Result};
use crate::ranges::{CalibratedTensor, Calibration, Detail, LOW_SQNR};
use crate::text::{counted, decibels, number, percent, printable};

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
    let Calibration { tensors, skipped, .. } = calibration;
    let cards = calibration.worst_first().into_iter().filter_map(|(index, tensor)| {
        tensor.detail.as_ref().map(|detail| card(calibration, index, tensor, detail))
    });
    let cards: Vec<_> = cards.collect::<Drawn<_>>().map_err(Error::input)?;
    let page = Page {
        summary: format!("{}: {}", counted(tensors.len(), "tensor"), calibration.describe()),
        low_sqnr: LOW_SQNR,
        low_count: cards.iter().filter(|card| card.is_low).count(),
        warned_count: cards.iter().filter(|card| !card.warnings.is_empty()).count(),
        worst: cards[0].sqnr.clone(),
        median: cards[cards.len() / 2].sqnr.clone(),
        overview: plot::overview(tensors).map_err(Error::input)?,
        skipped: skipped.iter().map(|(name, why)| printable(&format!("{name} {why}"))).collect(),
        cards,
    };
    page.render().map_err(Error::input)
}

fn card(
    calibration: &Calibration,
    index: usize,
    tensor: &CalibratedTensor,
    detail: &Detail,
) -> Drawn<Card> {
    let (statistics, cost) = (&tensor.statistics, tensor.cost);
    let scales = match (tensor.axis, &tensor.quantizer) {
        (Some(_), _) => counted(tensor.ranges.len(), "channel"),
        (None, quantizer) => {
            let (scale, zero_point) = (number(quantizer.scales()[0]), quantizer.zero_points()[0]);
            format!("scale {scale} · zero point {zero_point}")
        }
    };
    let methods = detail.alternatives.iter().map(|other| MethodRow {
        name: other.method.name(),
        is_chosen: other.method == calibration.scheme.method,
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
        warnings: tensor.warnings.iter().map(|warning| printable(warning)).collect(),
        histogram: plot::histogram(detail, tensor.envelope())?,
        span: [detail.span.low(), detail.span.high()].map(number),
        methods: methods.collect(),
    })
}
