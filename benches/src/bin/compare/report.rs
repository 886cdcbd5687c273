//! The results as a Markdown table, as JSON, and in the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use benches::results::{Row, Target, Verdict, geometric_mean};
use comfy_table::{Table, presets};
use gi_intrinsics::Backend;
use serde_json::json;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::chart;

/// The part of the manual's page between these lines is replaced.
const MARKERS: [&str; 2] =
    ["<!-- Results: written by `cargo xtask bench --docs` -->", "<!-- End of results -->"];

pub(crate) struct Report {
    pub(crate) backend: Backend,
    pub(crate) rows: Vec<Row>,
    pub(crate) missing: BTreeSet<String>,
}

impl Report {
    pub(crate) fn markdown(&self) -> String {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let processor = system.cpus().first().map_or("Unknown CPU", |cpu| cpu.brand().trim());
        let mut parts = vec![format!(
            "{processor}, {} cores, `{}` back end.",
            system.cpus().len(),
            self.backend
        )];
        for (vector_peers, kind) in [(true, "a vector kernel"), (false, "NumPy or a plain loop")] {
            parts.extend(geometric_mean(&self.rows, vector_peers).map(|(mean, count)| {
                format!("Where the fastest peer is {kind}: **{mean:.2}×** its speed, as the geometric mean of {count} rows.")
            }));
        }
        let verdicts: Vec<Verdict> =
            self.rows.iter().filter_map(|row| Some(row.verdict(row.main_target()?))).collect();
        let met =
            verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Met | Verdict::AtLimit));
        parts.push(format!("{} of {} rows meet their target.", met.count(), verdicts.len()));
        let (kernels, others): (Vec<&Row>, _) =
            self.rows.iter().partition(|row| row.main_target().is_some());
        let per_element = |row: &Row, ns: f64| figure(ns / row.elements as f64);
        parts.extend(section(
            "Kernels, in nanoseconds per element, or per product of a matrix product:",
            &kernels,
            per_element,
        ));
        parts.extend(section("Searches, in milliseconds:", &others, |_, ns| figure(ns / 1e6)));

        let disagreeing: BTreeSet<String> = (self.rows.iter())
            .flat_map(|row| {
                row.peers.iter().filter(|peer| !peer.agrees).map(move |peer| (row, peer))
            })
            .map(|(row, peer)| {
                format!("{} in `{}` at {}", peer.name, row.job, size_label(row.elements))
            })
            .collect();
        for (heading, items) in
            [("Outputs that differ from ours", &disagreeing), ("Missing", &self.missing)]
        {
            let list: String = items.iter().map(|item| format!("\n- {item}")).collect();
            parts.push(format!(
                "{heading}:{}{list}",
                if items.is_empty() { " none." } else { "\n" }
            ));
        }
        parts.join("\n\n")
    }

    pub(crate) fn write_json(&self, file: &Path) -> Result<()> {
        let mut records = Vec::new();
        for row in &self.rows {
            records.extend(row.peers.iter().map(|peer| {
                json!({
                    "job": row.job, "elements": row.elements, "backend": self.backend.to_string(),
                    "ours_ns": row.ours_ns, "peer": peer.name, "peer_ns": peer.ns,
                    "agrees": peer.agrees, "limit_ns": row.limit_ns,
                })
            }));
        }
        Ok(fs::write(file, serde_json::to_string_pretty(&records)? + "\n")?)
    }

    pub(crate) fn write_docs(&self) -> Result<()> {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
        let (page, [start, end]) = (fs::read_to_string(docs.join("performance.md"))?, MARKERS);
        let (before, rest) =
            page.split_once(start).context("performance.md lacks its first marker")?;
        let (_, after) = rest.split_once(end).context("performance.md lacks its second marker")?;
        chart::draw(&self.rows, &docs.join("performance.svg"))?;
        let picture =
            "![Speed of each kernel as a multiple of its fastest peer's](performance.svg)";
        let page = format!("{before}{start}\n\n{picture}\n\n{}\n\n{end}{after}", self.markdown());
        Ok(fs::write(docs.join("performance.md"), page)?)
    }
}

fn section(title: &str, rows: &[&Row], time: impl Fn(&Row, f64) -> String) -> Option<String> {
    let line = |row: &Row, target: Target| {
        let rival = row.rival(target);
        [
            format!("`{}`", row.job),
            size_label(row.elements),
            time(row, row.ours_ns),
            time(row, row.limit_ns),
            rival.map_or(target.peer.unwrap_or_default(), |peer| &peer.name).to_owned(),
            rival.map(|peer| time(row, peer.ns)).unwrap_or_default(),
            row.ratio(target).map(|ratio| format!("{}×", figure(ratio))).unwrap_or_default(),
            format!("{}×", (target.ratio * 100.0).round() / 100.0),
            match row.verdict(target) {
                Verdict::Met => "met",
                Verdict::AtLimit => "met: at the limit",
                Verdict::Missed => "**missed**",
                Verdict::NoPeer => "no peer ran",
            }
            .to_owned(),
        ]
    };
    let lines = rows.iter().flat_map(|row| row.targets.iter().map(|&target| line(row, target)));
    let header = ["Job", "Size", "Ours", "Limit", "Peer", "Its time", "Ratio", "Target", "Result"];
    (!rows.is_empty()).then(|| format!("{title}\n\n{}", table(header, lines)))
}

pub(crate) fn table<const N: usize>(
    header: [&str; N],
    lines: impl IntoIterator<Item = [String; N]>,
) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN).set_header(header).add_rows(lines);
    table
}

/// `value` to three significant digits, or as a whole number if it has more.
pub(crate) fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)
}

/// A number of elements in units of 2¹⁰ or 2²⁰, rounded up: whole rows may fall short of a size.
pub(crate) fn size_label(elements: usize) -> String {
    match elements.div_ceil(1 << 10) {
        kibi @ ..1000 => format!("{kibi}K"),
        kibi => format!("{}M", kibi.div_ceil(1 << 10)),
    }
}
