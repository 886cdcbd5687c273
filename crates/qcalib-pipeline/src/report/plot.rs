//! The report's plots, as SVG. None holds a tensor's name, so none needs escaping.

use plotters::prelude::*;
use qcalib::Range;

use crate::ranges::{CalibratedTensor, Detail, LOW_SQNR};

pub(crate) type Drawn<T> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

pub(crate) const CHOSEN: RGBColor = RGBColor(47, 111, 191);
const CHOSEN_AREA: RGBColor = RGBColor(222, 234, 249);
pub(crate) const CLIPPED: RGBColor = RGBColor(240, 170, 80);
const BARS: RGBColor = RGBColor(52, 64, 84);
const LOW: RGBColor = RGBColor(200, 45, 45);
pub(crate) const GRID: RGBColor = RGBColor(229, 232, 237);
pub(crate) const FONT: (&str, u32) = ("sans-serif", 15);

/// Counts on a logarithmic scale, over the chosen range. It is one polygon with no axes, to keep a
/// page of thousands light.
pub(super) fn histogram(detail: &Detail, chosen: Range) -> Drawn<String> {
    const SIZE: (i32, i32) = (576, 110);
    let (width, height) = SIZE;
    let (low, high) = (f64::from(detail.span.low()), f64::from(detail.span.high()));
    let column = |x: f32| ((f64::from(x) - low) / (high - low) * f64::from(width)).round() as i32;
    let (left, right) =
        if low < high { (column(chosen.low()), column(chosen.high())) } else { (0, width) };

    let tallest = detail.counts.iter().copied().fold(1.0, f64::max).ln_1p();
    let bar = width / detail.counts.len() as i32;
    let mut outline = vec![(0, height)];
    let mut previous = height;
    for (x, &count) in (0..).step_by(bar as usize).zip(&detail.counts) {
        let top = height - (count.ln_1p() / tallest * f64::from(height - 6)).ceil() as i32;
        if top != previous {
            outline.extend([(x, previous), (x, top)]);
            previous = top;
        }
    }
    outline.extend([(width, previous), (width, height)]);

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
    area.draw(&Rectangle::new([(left, 0), (right.max(left + 1), height)], CHOSEN_AREA.filled()))?;
    area.draw(&Polygon::new(outline, BARS))?;
    for x in [left.clamp(1, width - 1), right.clamp(1, width - 1)] {
        area.draw(&PathElement::new([(x, 0), (x, height)], CHOSEN.stroke_width(2)))?;
    }
    area.present()?;
    drop(area);
    Ok(svg)
}

/// Every tensor's extremes and range above, and its SQNR below.
pub(super) fn overview(tensors: &[CalibratedTensor]) -> Drawn<String> {
    let scale = SignedLog::fitting(tensors);
    let places = 0.5..tensors.len() as f64 + 0.5;
    let half_width = if tensors.len() > 250 { 0.5 } else { 0.36 };
    let bar = |index: usize, [low, high]: [f64; 2], color: RGBColor| {
        let x = index as f64 + 1.0;
        Rectangle::new([(x - half_width, low), (x + half_width, high)], color.filled())
    };
    let whole = |x: &f64| if x.fract() == 0.0 { format!("{x:.0}") } else { String::new() };

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (1080, 380)).into_drawing_area();
    let (upper, lower) = area.split_vertically(260);

    let extremes =
        |t: &CalibratedTensor| [t.statistics.min, t.statistics.max].map(|x| scale.position(x));
    let chosen = |tensor: &CalibratedTensor| {
        let range = tensor.envelope();
        [range.low(), range.high()].map(|x| scale.position(x.into()))
    };
    let ends = || tensors.iter().flat_map(|tensor| [extremes(tensor), chosen(tensor)]).flatten();
    let (bottom, top) = (ends().fold(0.0, f64::min).floor(), ends().fold(1.0, f64::max).ceil());
    let mut ranges = ChartBuilder::on(&upper)
        .margin(8)
        .margin_right(20)
        .y_label_area_size(70)
        .build_cartesian_2d(places.clone(), bottom..top)?;
    (ranges.configure_mesh().disable_x_mesh().max_light_lines(0).bold_line_style(GRID))
        .axis_style(GRID)
        .label_style(FONT)
        .y_labels(((top - bottom) as usize + 1).min(13))
        .y_label_formatter(&|&y| scale.label(y))
        .y_desc("range")
        .draw()?;
    let indexed = || tensors.iter().enumerate();
    ranges.draw_series(indexed().map(|(index, tensor)| bar(index, extremes(tensor), CLIPPED)))?;
    ranges.draw_series(indexed().map(|(index, tensor)| bar(index, chosen(tensor), CHOSEN)))?;

    const SHOWN_SQNR: f64 = 60.0;
    let mut costs = ChartBuilder::on(&lower)
        .margin(8)
        .margin_right(20)
        .y_label_area_size(70)
        .x_label_area_size(22)
        .build_cartesian_2d(places, 0.0..SHOWN_SQNR)?;
    (costs.configure_mesh().disable_x_mesh().max_light_lines(0).bold_line_style(GRID))
        .axis_style(GRID)
        .label_style(FONT)
        .x_labels(tensors.len().min(20))
        .x_label_formatter(&whole)
        .y_labels(4)
        .y_label_formatter(&whole)
        .y_desc("SQNR, dB")
        .draw()?;
    // The low ones go last, so that they show among thousands.
    for is_low in [false, true] {
        let some = indexed().filter(|(_, tensor)| (tensor.cost.sqnr < LOW_SQNR) == is_low);
        costs.draw_series(some.map(|(index, tensor)| {
            let (x, y) = (index as f64 + 1.0, tensor.cost.sqnr.clamp(0.0, SHOWN_SQNR));
            Circle::new(
                (x, y),
                if is_low { 4 } else { 2 },
                if is_low { LOW } else { BARS }.filled(),
            )
        }))?;
    }
    area.present()?;
    drop((ranges, costs));
    drop((upper, lower, area));
    Ok(svg)
}

/// Decades on both sides of zero: ranges differ a thousandfold between layers.
struct SignedLog {
    /// The power of ten that is drawn at zero, as is all below it.
    floor: f64,
}

impl SignedLog {
    /// Bars stop here, or one tensor of masks would flatten all the others.
    const DECADES: f64 = 6.0;

    fn fitting(tensors: &[CalibratedTensor]) -> Self {
        let sizes = tensors.iter().map(|t| t.statistics.max.max(-t.statistics.min));
        let mut sizes: Vec<_> = sizes.filter(|&size| size > 0.0).collect();
        sizes.sort_by(f64::total_cmp);
        let small = sizes.get(sizes.len() / 20).copied().unwrap_or(1.0);
        Self { floor: (small.log10() - 0.5).floor() }
    }

    fn position(&self, x: f64) -> f64 {
        (x.abs().log10() - self.floor).clamp(0.0, Self::DECADES).copysign(x)
    }

    fn label(&self, position: f64) -> String {
        let sign = if position < 0.0 { "−" } else { "" };
        match (position.abs() + self.floor) as i32 {
            _ if position == 0.0 => "0".into(),
            _ if position.fract() != 0.0 => String::new(),
            power if position.abs() == Self::DECADES => format!("{sign}1e{power}…"),
            power @ -2..=3 => format!("{sign}{}", 10_f64.powi(power)),
            power => format!("{sign}1e{power}"),
        }
    }
}
