//! Chooses each tensor's ranges, and keeps what the outputs say about it.

use std::collections::HashSet;

use qcalib::{Cpu, Distribution, Estimate, Grid, Meter, Method, Range};

use super::mixture::crushed_share;
use super::plan::{Needs, Plan};
use super::quantizer::Quantizer;
use super::result::{
    Alternative, CalibratedTensor, Calibration, Cost, Detail, Statistics, envelope,
};
use super::{measure, warnings};
use crate::error::{Result, ensure};
use crate::job::Job;
use crate::tensors::{Dump, Seen, Tensors, survey};
use crate::threads::try_map;

/// Bars in a tensor's plot.
const PLOT_BINS: usize = 96;

pub(crate) fn choose_all(job: Job, source: &mut Tensors, plan: Plan) -> Result<Calibration> {
    let mut tensors = match source.dump() {
        Some(dump) if plan.needs_only_extremes() => from_extremes(job, dump, plan)?,
        _ => Vec::new(),
    };
    let settled: HashSet<_> = tensors.iter().map(|tensor| tensor.name.as_str()).collect();
    let is_open = |name: &str| !settled.contains(name);
    let outcomes = source.gather(job, plan.non_finite, is_open, |name, seen, can_reread| {
        let tensor = choose(job.cpu, plan, name, &seen, can_reread)?;
        Ok(tensor.ok_or_else(|| name.to_owned()))
    })?;
    let mut skipped = source.skipped();
    for outcome in outcomes {
        match outcome {
            Ok(tensor) => tensors.push(tensor),
            Err(name) => drop(skipped.insert(name, "holds no finite value".into())),
        }
    }
    ensure!(!tensors.is_empty(), "{}: no tensor holds a finite value", source.description());
    if let Some(dump) = source.dump() {
        tensors.sort_by_cached_key(|tensor| dump.catalog.used(&tensor.name).map(|e| e.order));
        measure::measure(job, dump, &mut tensors)?;
    }
    for tensor in tensors.iter_mut().filter(|_| plan.needs >= Needs::Warnings) {
        tensor.warnings = warnings::of(tensor, plan);
    }
    let (scheme, axis, backend) = (plan.scheme, plan.axis, job.cpu.backend());
    Ok(Calibration { tensors, skipped, scheme, axis, backend })
}

/// The tensors that are settled by the two ends of each channel.
fn from_extremes(job: Job, dump: &Dump, plan: Plan) -> Result<Vec<CalibratedTensor>> {
    let keeps_masks = plan.filter == plan.filter.keep_masks(true);
    let tensors = try_map(survey(job, dump, keeps_masks)?, |(name, found)| {
        let tensor = choose(job.cpu, plan, name, &found.ends(job.cpu)?, true)?;
        Ok(tensor.map(|mut tensor| {
            (tensor.statistics.count, tensor.statistics.sparsity) = (found.count, found.sparsity());
            tensor
        }))
    })?;
    Ok(tensors.into_iter().flatten().collect())
}

/// A tensor's kept values, whole or by channel.
enum Kept<'a> {
    Whole(Distribution),
    Channels(qcalib::ChannelDistribution<'a>),
}

impl Kept<'_> {
    fn whole(&self) -> &Distribution {
        match self {
            Self::Whole(whole) => whole,
            Self::Channels(channels) => channels.whole(),
        }
    }

    fn ranges(&self, cpu: Cpu, method: Method, grid: Grid) -> Result<Vec<Range>> {
        Ok(match self {
            Self::Whole(whole) => vec![whole.range(cpu, method, grid)?],
            Self::Channels(channels) => channels.ranges(cpu.parallel(), method, grid)?,
        })
    }

    fn estimate(&self, cpu: Cpu, ranges: &[Range], grid: Grid) -> Result<Cost> {
        let Estimate { sqnr, cosine, clip_rate, .. } = match self {
            Self::Whole(whole) => whole.estimate(ranges[0], grid),
            Self::Channels(channels) => channels.estimate(cpu, ranges, grid)?,
        };
        Ok(Cost { sqnr, cosine, clip_rate, measured: false })
    }

    fn detail(&self, cpu: Cpu, plan: Plan, chosen: &[Range]) -> Result<Detail> {
        let whole = self.whole();
        let span = envelope(&[envelope(chosen), Range::new(whole.min(), whole.max())?]);
        let mut counts = vec![0.0; PLOT_BINS];
        whole.histogram(span, &mut counts);
        let mut methods =
            vec![Method::default(), Method::MSE, Method::MIN_MAX, Method::KL, Method::PERCENTILE];
        if plan.scheme.method.name() == Method::LP.name() {
            methods.push(Method::LP);
        }
        let alternatives = methods.into_iter().map(|method| {
            let (method, ranges) = match method.name() == plan.scheme.method.name() {
                true => (plan.scheme.method, chosen.to_vec()),
                false => (method, self.ranges(cpu, method, plan.scheme.grid())?),
            };
            let cost = self.estimate(cpu, &ranges, plan.scheme.grid())?;
            Ok(Alternative { method, envelope: envelope(&ranges), cost })
        });
        Ok(Detail { span, counts, alternatives: alternatives.collect::<Result<_>>()? })
    }
}

/// `None` if the tensor has no finite value.
fn choose(
    cpu: Cpu,
    plan: Plan,
    name: &str,
    seen: &Seen,
    reread: bool,
) -> Result<Option<CalibratedTensor>> {
    let _span = tracing::debug_span!("choose", tensor = ?name).entered();
    let kept = match seen {
        Seen::Whole(seen) => seen.distribution(plan.filter).map(Kept::Whole),
        Seen::Channels(seen) => seen.distribution(plan.filter).map(Kept::Channels),
    };
    let kept = match kept {
        Err(qcalib::Error::Empty) => return Ok(None),
        kept => kept?,
    };
    let whole = kept.whole();
    let ranges = kept.ranges(cpu, plan.scheme.method, plan.scheme.grid())?;
    let quantizer = Quantizer::new(&ranges, plan.scheme, plan.rounding)?;
    let overflows = quantizer.overflows(cpu, &ranges)?;
    let mut tensor = CalibratedTensor {
        name: name.into(),
        statistics: Statistics {
            count: whole.count(),
            min: whole.min().into(),
            max: whole.max().into(),
            mean: whole.mean(),
            std: whole.std(),
            sparsity: whole.sparsity(),
            masked: whole.masked(),
            non_finite: whole.non_finite(),
        },
        quantizer,
        overflows,
        ranges,
        axis: plan.axis.filter(|_| matches!(kept, Kept::Channels(_))),
        cost: Cost::UNKNOWN,
        warnings: Vec::new(),
        meter: None,
        outlier: None,
        crushed: None,
        dead_channels: Vec::new(),
        detail: None,
    };
    if plan.needs >= Needs::Measurements && reread {
        tensor.meter = Some(Meter::new(whole, &tensor.ranges, plan.scheme.grid(), plan.rounding)?);
    } else if plan.needs >= Needs::Warnings {
        tensor.cost = kept.estimate(cpu, &tensor.ranges, plan.scheme.grid())?;
    }
    match &kept {
        _ if plan.needs < Needs::Warnings => {}
        Kept::Whole(whole) => {
            tensor.outlier = whole.outlier(plan.scheme.grid());
            tensor.crushed = crushed_share(whole, tensor.scales()[0]);
        }
        Kept::Channels(channels) => tensor.dead_channels = channels.dead(),
    }
    if plan.needs >= Needs::Report {
        tensor.detail = Some(kept.detail(cpu, plan, &tensor.ranges)?);
    }
    Ok(Some(tensor))
}
