//! `qcalib compare`: how far each tensor of one dump is from its twin in another.
//!
//! A first pass counts both sides, which gives the divergence and the bounds of the clip rate. A
//! second sums the differences. Masks and skipped values are left out of both sides alike.

use std::collections::HashMap;
use std::io::{self, Write};
use std::slice;

use anyhow::{Context, Result, bail};
use qcalib::{Collector, Filter};
use qstats::RunningComparison;
use serde::Serialize;

use crate::Job;
use crate::args::{CompareArgs, FilterArgs, Format};
use crate::gather::NonFinite;
use crate::input::{Catalog, Dump, Files, Rules, Skipped};
use crate::measure::Keep;
use crate::output::json::{self, Members};
use crate::output::{Sink, table};
use crate::pairs::{Both, Pairs};
use crate::text::{counted, decibels, listed, natural_key, number, percent, printable};

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    backend: String,
    tensors: Members<'a, &'a Record>,
    unmatched: &'a Skipped,
    skipped: &'a Skipped,
}

#[derive(Default, Serialize)]
struct Record {
    count: u64,
    sqnr: f64,
    cosine: f64,
    mse: f64,
    clip_rate: f64,
    kld: f64,
    masked: u64,
    non_finite: u64,
}

/// One tensor on its way through the passes.
struct Tally {
    /// Judges the reference's values.
    keep: Keep,
    seen: Both<Collector>,
    bounds: [f64; 2],
    sums: RunningComparison,
    record: Record,
}

pub(crate) fn run(job: Job, args: &CompareArgs) -> Result<()> {
    let scan = |path| {
        let rules = Rules { selection: args.selection.clone(), ..Rules::default() };
        Dump::scan(Files::find(slice::from_ref(path))?, rules)
    };
    let (reference, other) = (scan(&args.reference)?, scan(&args.other)?);
    let inputs = Vec::from_iter(reference.files.all().chain(other.files.all()));
    let mut sink = Sink::open(args.output.as_deref(), &inputs)?;
    let mut pairs = Pairs::new([&reference, &other])?;

    let records = compare(job, &mut pairs, args.filter)?;
    let unmatched = &pairs.unmatched;
    if records.is_empty() {
        let found = listed(unmatched.iter().map(|(name, reason)| format!("{name} {reason}")));
        let (a, b) = (args.reference.display(), args.other.display());
        bail!("{a} and {b} have no tensor to compare: {found}");
    }
    let mut skipped = reference.skipped();
    skipped.extend(other.skipped());
    skipped.retain(|name, _| !unmatched.contains_key(name));
    Catalog::tell(job.console, "skipped", &skipped);
    if !unmatched.is_empty() {
        job.console.warn(format_args!("could not compare {}", listed(unmatched.keys())));
    }
    let masked = Vec::from_iter(records.iter().filter(|(_, record)| record.masked > 0));
    if !masked.is_empty() {
        let names = listed(masked.iter().map(|(name, _)| name));
        job.console.note(format_args!("left out the masks of {names}: --keep-masks counts them"));
    }

    sink.write(|out| match args.format {
        Format::Table => write_table(out, &records, unmatched),
        Format::Json => {
            let tensors = Members(records.iter().map(|(name, r)| (name.as_str(), r)).collect());
            let (version, backend) = (json::VERSION, job.cpu.backend().to_string());
            json::write(out, &Document { version, backend, tensors, unmatched, skipped: &skipped })
        }
    })?;
    sink.commit()
}

/// The records, worst first.
fn compare(job: Job, pairs: &mut Pairs, filter: FilterArgs) -> Result<Vec<(String, Record)>> {
    let _span = tracing::info_span!("compare").entered();
    let cpu = job.cpu;
    let mut tallies = pairs.names().map(|name| (name.to_owned(), Tally::new(Keep::All))).collect();
    let non_finite = NonFinite::from_flag(filter.skip_non_finite);
    let count = |pairs: &mut Pairs, tallies: &mut HashMap<String, Tally>| {
        pairs.fold(job, tallies, |tally, batches, values| {
            with_kept(tally.keep, values, |kept| {
                for ((seen, x), batch) in tally.seen.iter_mut().zip(kept).zip(batches) {
                    seen.observe(cpu, x)?;
                    non_finite.check(seen).with_context(|| batch.place())?;
                }
                Ok(())
            })
        })
    };
    count(pairs, &mut tallies)?;

    let mut filtered = HashMap::new();
    for (name, tally) in &tallies {
        filtered.extend(tally.without_unwanted(filter)?.map(|tally| (name.clone(), tally)));
    }
    if !filtered.is_empty() {
        count(pairs, &mut filtered)?;
        tallies.extend(filtered);
    }
    for (name, _) in tallies.extract_if(|_, tally| tally.seen[0].count() == 0) {
        pairs.unmatched.insert(name, "has no pair of finite values".into());
    }
    for (name, tally) in &mut tallies {
        tally.settle_counts(job).with_context(|| format!("tensor {name}"))?;
    }

    pairs.fold(job, &mut tallies, |tally, _, values| {
        let [low, high] = tally.bounds;
        with_kept(tally.keep, values, |[a, b]| Ok(tally.sums.observe(cpu, a, b, low, high)?))
    })?;
    let mut records = Vec::new();
    for (name, Tally { sums, record, .. }) in tallies {
        let qstats::Comparison { sqnr, cosine, mse, clip_rate, .. } = sums.finish()?;
        records.push((name, Record { sqnr, cosine, mse, clip_rate, ..record }));
    }
    records.sort_by_cached_key(|(name, _)| natural_key(name.as_bytes()));
    records.sort_by(|(_, a), (_, b)| a.sqnr.total_cmp(&b.sqnr));
    Ok(records)
}

impl Tally {
    fn new(keep: Keep) -> Self {
        let (seen, sums, record) = Default::default();
        Self { keep, seen, bounds: [0.0; 2], sums, record }
    }

    /// A fresh start, if the first count took in values that are to be left out.
    fn without_unwanted(&self, filter: FilterArgs) -> Result<Option<Self>> {
        let [reference, other] = &self.seen;
        if reference.count() == 0 {
            return Ok(None);
        }
        let kept = reference.distribution(filter.filter())?;
        if Keep::of(&kept) == Keep::All && other.non_finite() == 0 {
            return Ok(None);
        }
        let mut tally = Self::new(Keep::above_masks(&kept));
        // For now, all that is not a mask: `settle_counts` takes away the pairs that were kept.
        tally.record.non_finite = kept.count() + kept.non_finite();
        tally.record.masked = kept.masked();
        Ok(Some(tally))
    }

    fn settle_counts(&mut self, job: Job) -> Result<()> {
        let as_they_are = Filter::default().keep_masks(true);
        let [reference, other] = std::mem::take(&mut self.seen);
        let (reference, other) =
            (reference.distribution(as_they_are)?, other.distribution(as_they_are)?);
        self.bounds = [other.min().into(), other.max().into()];
        self.record.kld = reference.kld(job.cpu, &other);
        self.record.count = reference.count();
        self.record.non_finite = self.record.non_finite.saturating_sub(reference.count());
        Ok(())
    }
}

fn with_kept(
    keep: Keep,
    [a, b]: Both<&[f32]>,
    visit: impl FnOnce(Both<&[f32]>) -> Result<()>,
) -> Result<()> {
    if keep == Keep::All {
        return visit([a, b]);
    }
    let kept = a.iter().zip(b).filter(|&(&a, b)| keep.keeps(a) && b.is_finite());
    let (a, b): (Vec<f32>, Vec<f32>) = kept.unzip();
    if a.is_empty() { Ok(()) } else { visit([&a, &b]) }
}

fn write_table(
    out: &mut dyn Write,
    records: &[(String, Record)],
    unmatched: &Skipped,
) -> io::Result<()> {
    let rows = records.iter().map(|(name, record)| {
        let Record { sqnr, cosine, mse, clip_rate, kld, .. } = *record;
        let cosine = format!("{cosine:.6}");
        [name.clone(), decibels(sqnr), cosine, number(mse), percent(clip_rate), number(kld)]
    });
    table::write(out, ["tensor", "SQNR", "cosine", "MSE", "clipped", "KLD"], rows)?;
    writeln!(out, "\n{}, worst first", counted(records.len(), "tensor"))?;
    if !unmatched.is_empty() {
        writeln!(out, "\nNot compared:")?;
    }
    unmatched
        .iter()
        .try_for_each(|(name, reason)| writeln!(out, "{}", printable(&format!("{name} {reason}"))))
}
