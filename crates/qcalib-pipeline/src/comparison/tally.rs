//! The passes of a comparison.
//!
//! A first pass counts both sides, which gives the divergence and the bounds of the clip rate. A
//! second sums the differences. Masks and skipped values are left out of both sides alike.

use std::collections::HashMap;

use qcalib::{Collector, Filter};
use qcalib_io::natural_key;
use qstats::RunningComparison;

use super::keep::Keep;
use super::pairs::{Both, Pairs};
use super::result::ComparedTensor;
use crate::error::{Context, Result};
use crate::job::Job;
use crate::tensors::NonFinite;

/// One tensor on its way through the passes.
struct Tally {
    /// Judges the reference's values.
    keep: Keep,
    seen: Both<Collector>,
    bounds: [f64; 2],
    sums: RunningComparison,
    record: ComparedTensor,
}

/// The records, worst first.
pub(crate) fn tally(
    job: Job,
    pairs: &mut Pairs,
    filter: Filter,
    non_finite: NonFinite,
) -> Result<Vec<ComparedTensor>> {
    let _span = tracing::info_span!("compare").entered();
    let cpu = job.cpu;
    let mut tallies = pairs.names().map(|name| (name.to_owned(), Tally::new(Keep::All))).collect();
    let count = |pairs: &mut Pairs, tallies: &mut HashMap<String, Tally>| {
        pairs.fold(job, tallies, |tally, batches, values| {
            if non_finite == NonFinite::Skip {
                tally.record.broken += broken(tally.keep, values);
            }
            with_kept(tally.keep, values, |kept| {
                for ((seen, x), batch) in tally.seen.iter_mut().zip(kept).zip(batches) {
                    seen.observe(cpu, x)?;
                    non_finite.check(seen).at(|| batch)?;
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
    let mut records = Vec::new();
    for (name, Tally { seen, record, .. }) in tallies.extract_if(|_, t| t.seen[0].count() == 0) {
        if record.broken == 0 {
            pairs.unmatched.insert(name, "has no pair of finite values".into());
        } else {
            let non_finite = record.non_finite.max(seen[0].non_finite());
            let [mse, clip_rate, kld] = [f64::NAN; 3];
            records.push(ComparedTensor { name, non_finite, mse, clip_rate, kld, ..record });
        }
    }
    for (name, tally) in &mut tallies {
        tally.settle_counts(job).at(|| format!("tensor {name}"))?;
    }

    pairs.fold(job, &mut tallies, |tally, _, values| {
        let [low, high] = tally.bounds;
        with_kept(tally.keep, values, |[a, b]| Ok(tally.sums.observe(cpu, a, b, low, high)?))
    })?;
    for (name, Tally { sums, record, .. }) in tallies {
        let qstats::Comparison { mut sqnr, cosine, mse, clip_rate, .. } = sums.finish()?;
        if record.broken > 0 {
            let share = broken_share(&record);
            sqnr = -10.0 * (share + (1.0 - share) * 10_f64.powf(-sqnr / 10.0)).log10();
        }
        records.push(ComparedTensor { name, sqnr, cosine, mse, clip_rate, ..record });
    }
    records.sort_by_cached_key(|record| natural_key(record.name.as_bytes()));
    records.sort_by(|a, b| {
        broken_share(b).total_cmp(&broken_share(a)).then(a.sqnr.total_cmp(&b.sqnr))
    });
    Ok(records)
}

/// The pairs that are not both finite, nor alike, nor masked.
fn broken(keep: Keep, [a, b]: Both<&[f32]>) -> u64 {
    let is_broken = |&(&a, &b): &(&f32, &f32)| match a.is_finite() {
        true => !b.is_finite() && keep.keeps(a),
        false => a != b && !(a.is_nan() && b.is_nan()),
    };
    a.iter().zip(b).filter(is_broken).count() as u64
}

fn broken_share(record: &ComparedTensor) -> f64 {
    record.broken as f64 / (record.broken + record.count) as f64
}

impl Tally {
    fn new(keep: Keep) -> Self {
        let (seen, sums, record) = Default::default();
        Self { keep, seen, bounds: [0.0; 2], sums, record }
    }

    /// A fresh start, if the first count took in values that are to be left out.
    fn without_unwanted(&self, filter: Filter) -> Result<Option<Self>> {
        let [reference, other] = &self.seen;
        if reference.count() == 0 {
            return Ok(None);
        }
        let kept = reference.distribution(filter)?;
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
