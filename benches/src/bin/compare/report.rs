//! The results as a Markdown table, as JSON, and in the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use benches::results::{Row, Standing};
use comfy_table::{Table, presets};
use gi_intrinsics::Backend;
use serde_json::json;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::{chart, manual};

pub(crate) struct Report {
    pub(crate) backend: Backend,
    pub(crate) kernels: Vec<Row>,
    pub(crate) searches: Vec<Row>,
    /// The peers that could not be set up, each with its reason.
    pub(crate) missing: BTreeSet<String>,
}

impl Report {
    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.kernels.iter().chain(&self.searches)
    }

    /// The kernels whose fastest peer is vector code or, without `vector`, the others.
    fn kernels_against(&self, vector: bool) -> impl Iterator<Item = &Row> + Clone {
        self.kernels.iter().filter(move |row| row.has_vector_rival() == vector)
    }

    pub(crate) fn summary(&self) -> String {
        let line = |(vector, kind)| {
            let Standing { rows, median, losses, shortfalls } =
                Standing::of(self.kernels_against(vector))?;
            let median = format!("**{}×**", figure(median));
            Some([kind, rows.to_string(), median, losses.to_string(), shortfalls.to_string()])
        };
        let kinds = [(true, "vector code".to_owned()), (false, "scalar code †".to_owned())];
        let header = ["The fastest peer is", "Rows", "Median", "Losses", "Clear losses"];
        format!(
            "{}.\n\n{}",
            machine(self.backend),
            table(header, kinds.into_iter().filter_map(line))
        )
    }

    pub(crate) fn tables(&self) -> String {
        let kernels = section(
            "Kernels, in nanoseconds per element, or per product of a matrix product:",
            &self.kernels,
            |row, ns| ns / row.elements as f64,
        );
        let searches = section("Searches, in milliseconds:", &self.searches, |_, ns| ns / 1e6);
        Vec::from_iter(kernels.into_iter().chain(searches)).join("\n\n")
    }

    /// The peers that took no part in some row.
    pub(crate) fn faults(&self) -> String {
        let mut differing = BTreeSet::new();
        for row in self.rows() {
            let peers = row.peers.iter().filter(|peer| !peer.agrees);
            differing.extend(peers.map(|peer| format!("{} in {}", peer.name, label(row))));
        }
        let list = |items: &BTreeSet<String>| match items.is_empty() {
            true => " none.".to_owned(),
            false => items.iter().map(|item| format!("\n- {item}")).collect(),
        };
        format!(
            "Outputs that differ from ours:{}\n\nMissing:{}",
            list(&differing),
            list(&self.missing)
        )
    }

    /// Fails if no peer confirms some row: our output may be the wrong one.
    pub(crate) fn check_agreement(&self) -> Result<()> {
        let alone = Vec::from_iter(self.rows().filter(|row| row.rival().is_none()).map(label));
        ensure!(alone.is_empty(), "no peer agrees with us in {}", alone.join(", "));
        Ok(())
    }

    pub(crate) fn write_json(&self, file: &Path) -> Result<()> {
        let mut records = Vec::new();
        for row in self.rows() {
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

    /// Writes the manual's tables and chart, and the README's headline.
    pub(crate) fn write_docs(&self) -> Result<()> {
        ensure!(self.missing.is_empty(), "with peers missing, the figures would flatter us");
        let against_vectors = Vec::from_iter(self.kernels_against(true));
        chart::draw(&against_vectors, &manual::path("docs/performance.svg"))?;
        let picture = "![Speed as a multiple of the fastest vector peer's](performance.svg)";
        let results = format!("{}\n\n{picture}\n\n{}", self.summary(), self.tables());
        manual::replace(manual::PAGE, "results", &results)?;

        let Standing { rows, median, losses, shortfalls } =
            Standing::of(self.kernels_against(true)).context("no vector peer ran")?;
        let headline = format!(
            "On one x86 core, the median kernel has **{median:.2}× the speed of its fastest vector \
             peer**, such as XNNPACK,\noneDNN or OpenCV. Of {rows} [rows](docs/performance.md), \
             {losses} lose, and {shortfalls} of those clearly."
        );
        manual::replace("README.md", "speed", &headline)
    }
}

/// The CPU, and our back end on it.
pub(crate) fn machine(backend: Backend) -> String {
    let cpus = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(cpus);
    let processor = system.cpus().first().map_or("Unknown CPU", |cpu| cpu.brand().trim());
    format!("{processor}, {} cores, `{backend}` back end", system.cpus().len())
}

fn label(row: &Row) -> String {
    format!("`{}` at {}", row.job, size_label(row.elements))
}

/// A table of `rows`, whose times are in the unit of `time`.
fn section(title: &str, rows: &[Row], time: impl Fn(&Row, f64) -> f64) -> Option<String> {
    let line = |row: &Row| {
        let scalar = if row.has_vector_rival() { "" } else { "†" };
        let bold = if row.falls_short() { "**" } else { "" };
        [
            format!("`{}`", row.job),
            size_label(row.elements),
            figure(time(row, row.ours_ns)),
            figure(time(row, row.limit_ns)),
            row.rival().map_or("none agrees".into(), |peer| format!("{}{scalar}", peer.name)),
            row.ratio().map(|ratio| format!("{bold}{}×{bold}", figure(ratio))).unwrap_or_default(),
        ]
    };
    let header = ["Job", "Size", "Ours", "Limit", "Peer", "Ratio"];
    (!rows.is_empty()).then(|| format!("{title}\n\n{}", table(header, rows.iter().map(line))))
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
