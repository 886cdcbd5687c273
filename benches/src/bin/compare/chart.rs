//! The chart of the manual: each row's ratio to its vector peer, as bars from 1×.

use std::path::Path;

use anyhow::Result;
use benches::data::LARGE;
use benches::results::Row;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const SERIES: [(&str, RGBColor); 2] = [
    ("32K elements (196K in middle), or few products", RGBColor(0x1f, 0x77, 0xb4)),
    ("16M elements, or more products", RGBColor(0xf2, 0x8e, 0x2b)),
];
const PIXELS_PER_JOB: u32 = 26;
/// In jobs. The legend has this room above the bars.
const LEGEND_HEIGHT: f64 = 2.3;

pub(crate) fn draw(rows: &[&Row], file: &Path) -> Result<()> {
    // The axis is in doublings, so that a gain and a loss of one factor are equally long.
    let bars: Vec<(&Row, f64)> =
        rows.iter().filter_map(|&row| Some((row, row.ratio()?.log2()))).collect();
    let mut jobs: Vec<&str> = bars.iter().map(|(row, _)| row.job.as_str()).collect();
    jobs.dedup();
    let least = bars.iter().fold(-1.0, |least, bar| bar.1.min(least)).floor();
    let greatest = bars.iter().fold(1.0, |greatest, bar| bar.1.max(greatest)).ceil();
    let bottom = -(jobs.len() as f64);

    let area =
        SVGBackend::new(file, (820, 140 + PIXELS_PER_JOB * jobs.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let font = ("sans-serif", 15).into_font();
    let mut chart = ChartBuilder::on(&area)
        .margin(15)
        .margin_left(160)
        .x_label_area_size(45)
        .build_cartesian_2d(least..greatest + 0.3, bottom..LEGEND_HEIGHT)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_labels((greatest - least) as usize + 2)
        .x_label_formatter(&|doublings| format!("{}×", (doublings.exp2() * 100.0).round() / 100.0))
        .x_desc("Fastest peer's time ÷ ours. Bars to the left of 1× are losses")
        .label_style(font.clone())
        .draw()?;

    let name_style = font.color(&BLACK).pos(Pos::new(HPos::Right, VPos::Center));
    for (place, job) in jobs.iter().enumerate() {
        let (x, y) = chart.backend_coord(&(least, -(place as f64) - 0.5));
        area.draw(&Text::new(*job, (x - 8, y), &name_style))?;
    }
    for (series, (label, color)) in SERIES.into_iter().enumerate() {
        let in_series =
            bars.iter().filter(|(row, _)| usize::from(row.elements > LARGE / 2) == series);
        let rectangles = in_series.filter_map(|(row, doublings)| {
            let top = -(jobs.iter().position(|job| *job == row.job)? as f64)
                - 0.12
                - 0.38 * series as f64;
            Some(Rectangle::new([(0.0, top), (*doublings, top - 0.38)], color.filled()))
        });
        let swatch = move |(x, y)| Rectangle::new([(x, y - 5), (x + 15, y + 5)], color.filled());
        chart.draw_series(rectangles)?.label(label).legend(swatch);
    }
    chart.draw_series([PathElement::new([(0.0, bottom), (0.0, 0.0)], BLACK)])?;
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .border_style(BLACK)
        .label_font(font)
        .draw()?;
    Ok(area.present()?)
}
