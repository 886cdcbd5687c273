//! Chooses one tensor's ranges, and keeps what the outputs say about it.

use anyhow::{Result, ensure};
use qcalib::{Cpu, Distribution, Estimate, Grid, Method, Outlier, Range};

use crate::Job;
use crate::args::{CodeType, FilterArgs};
use crate::gather::{NonFinite, Seen};
use crate::input::Skipped;
use crate::measure::{self, Keep};
use crate::quantizer::Quantizer;
use crate::source::Source;

/// Bars in a tensor's plot.
const PLOT_BINS: usize = 96;

/// What the user asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) method: Method,
    pub(crate) grid: Grid,
    pub(crate) code_type: CodeType,
    pub(crate) axis: Option<isize>,
    pub(crate) filter: FilterArgs,
    pub(crate) non_finite: NonFinite,
    pub(crate) needs: Needs,
}

impl Plan {
    pub(crate) fn is_reduced(self) -> bool {
        self.grid.greatest() - self.grid.least() <= 128
    }

    /// Such as "lp, asymmetric i8, per tensor".
    pub(crate) fn describe(self) -> String {
        let symmetry = if self.grid.is_symmetric() { "symmetric" } else { "asymmetric" };
        let reduced = if self.is_reduced() { " with reduced range" } else { "" };
        let unit = self.axis.map_or("tensor".into(), |axis| format!("channel of axis {axis}"));
        format!("{}, {symmetry} {}{reduced}, per {unit}", self.method.name(), self.code_type.name())
    }
}

/// How much the outputs say. Each level costs time, and includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Needs {
    Ranges,
    /// An estimate is enough to warn from.
    Warnings,
    /// A second pass, where the values can be read again.
    Measurements,
    Report,
}

/// The outcome of a whole job.
pub(crate) struct Calibration {
    pub(crate) plan: Plan,
    pub(crate) cpu: Cpu,
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) skipped: Skipped,
}

pub(crate) struct Tensor {
    pub(crate) name: String,
    pub(crate) statistics: Statistics,
    /// One for each channel, or one in all.
    pub(crate) ranges: Vec<Range>,
    pub(crate) quantizer: Quantizer,
    pub(crate) cost: Cost,
    /// What the second pass needs, if it is to measure this tensor.
    pub(crate) second_pass: Option<SecondPass>,
    pub(crate) outlier: Option<Outlier>,
    pub(crate) dead_channels: Vec<usize>,
    /// Whether an end of a range is infinite once restored.
    pub(crate) overflows: bool,
    pub(crate) detail: Option<Detail>,
}

/// Of the kept values, but for the counts of those left out.
pub(crate) struct Statistics {
    pub(crate) count: u64,
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) mean: f64,
    pub(crate) std: f64,
    pub(crate) sparsity: f64,
    pub(crate) masked: u64,
    pub(crate) non_finite: u64,
}

/// What quantizing loses. Zeros, if no output shows it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) sqnr: f64,
    pub(crate) cosine: f64,
    pub(crate) clip_rate: f64,
    pub(crate) measured: bool,
}

pub(crate) struct SecondPass {
    pub(crate) keep: Keep,
    /// Of each channel.
    pub(crate) extremes: Vec<Range>,
}

/// What only the report shows.
pub(crate) struct Detail {
    pub(crate) span: Range,
    /// Over equal bins of `span`.
    pub(crate) counts: Vec<f64>,
    pub(crate) alternatives: Vec<Alternative>,
}

pub(crate) struct Alternative {
    pub(crate) method: Method,
    pub(crate) envelope: Range,
    pub(crate) cost: Cost,
}

impl Calibration {
    pub(crate) fn run(job: Job, source: &mut Source, plan: Plan) -> Result<Self> {
        let outcomes = source.gather(job, plan.non_finite, |name, seen, can_reread| {
            let tensor = choose(job.cpu, plan, name, &seen, can_reread)?;
            Ok(tensor.ok_or_else(|| name.to_owned()))
        })?;
        let (mut tensors, mut skipped) = (Vec::new(), source.skipped());
        for outcome in outcomes {
            match outcome {
                Ok(tensor) => tensors.push(tensor),
                Err(name) => drop(skipped.insert(name, "holds no finite value".into())),
            }
        }
        ensure!(!tensors.is_empty(), "{}: no tensor holds a finite value", source.description());
        if let Some(dump) = source.dump() {
            measure::measure(job, dump, &mut tensors)?;
        }
        Ok(Self { plan, cpu: job.cpu, tensors, skipped })
    }

    /// The tensors with their places in the usual order, lowest SQNR first.
    pub(crate) fn worst_first(&self) -> Vec<(usize, &Tensor)> {
        let mut tensors = Vec::from_iter(self.tensors.iter().enumerate());
        tensors.sort_by(|(_, a), (_, b)| a.cost.sqnr.total_cmp(&b.cost.sqnr));
        tensors
    }
}

/// The least range that holds all of these. There must be at least one.
pub(crate) fn envelope(ranges: &[Range]) -> Range {
    let low = ranges.iter().map(|range| range.low()).fold(f32::INFINITY, f32::min);
    let high = ranges.iter().map(|range| range.high()).fold(f32::NEG_INFINITY, f32::max);
    Range::new(low, high).expect("the ends of valid ranges are finite and in order")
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
        let methods =
            [Method::default(), Method::MSE, Method::MIN_MAX, Method::KL, Method::PERCENTILE];
        let alternatives = methods.into_iter().map(|method| {
            let (method, ranges) = match method.name() == plan.method.name() {
                true => (plan.method, chosen.to_vec()),
                false => (method, self.ranges(cpu, method, plan.grid)?),
            };
            let cost = self.estimate(cpu, &ranges, plan.grid)?;
            Ok(Alternative { method, envelope: envelope(&ranges), cost })
        });
        Ok(Detail { span, counts, alternatives: alternatives.collect::<Result<_>>()? })
    }
}

/// `None` if the tensor has no finite value.
fn choose(cpu: Cpu, plan: Plan, name: &str, seen: &Seen, reread: bool) -> Result<Option<Tensor>> {
    let _span = tracing::debug_span!("choose", tensor = ?name).entered();
    let kept = match seen {
        Seen::Whole(seen) => seen.distribution(plan.filter.filter()).map(Kept::Whole),
        Seen::Channels(seen) => seen.distribution(plan.filter.filter()).map(Kept::Channels),
    };
    let kept = match kept {
        Err(qcalib::Error::Empty) => return Ok(None),
        kept => kept?,
    };
    let whole = kept.whole();
    let ranges = kept.ranges(cpu, plan.method, plan.grid)?;
    let quantizer = Quantizer::new(&ranges, plan.grid, plan.code_type)?;
    let overflows = quantizer.restore_ends(cpu, &ranges)?.iter().flatten().any(|x| x.is_infinite());
    let mut tensor = Tensor {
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
        cost: Cost::default(),
        second_pass: None,
        outlier: None,
        dead_channels: Vec::new(),
        detail: None,
    };
    if plan.needs >= Needs::Measurements && reread {
        let extremes = kept.ranges(cpu, Method::MIN_MAX, Grid::I8)?;
        tensor.second_pass = Some(SecondPass { keep: Keep::of(whole), extremes });
    } else if plan.needs >= Needs::Warnings {
        tensor.cost = kept.estimate(cpu, &tensor.ranges, plan.grid)?;
    }
    match &kept {
        _ if plan.needs < Needs::Warnings => {}
        Kept::Whole(whole) => tensor.outlier = whole.outlier(plan.grid),
        Kept::Channels(channels) => tensor.dead_channels = channels.dead(),
    }
    if plan.needs >= Needs::Report {
        tensor.detail = Some(kept.detail(cpu, plan, &tensor.ranges)?);
    }
    Ok(Some(tensor))
}
