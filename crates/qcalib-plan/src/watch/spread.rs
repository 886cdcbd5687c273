//! A tensor's fixed scale, or the zero point for a scale in each row, and the noise of either.

use std::slice;
use std::sync::Arc;

use qcalib::{Collector, Cpu, Filter, Grid, Method, Range};
use qkernels::{choose_params, reduce};

use super::row_steps::RowSteps;
use crate::error::{Error, Result};
use crate::fidelity::noise_at;
use crate::plan::Scale;
use crate::subject::{Seen, Watcher};
use crate::transform::Transform;
use crate::tuning;

/// The distribution of a tensor's values, after a transform.
pub(crate) struct Spread {
    tensor: String,
    transform: Arc<Transform>,
    values: Collector,
    low_tail: Tail,
    high_tail: Tail,
    /// Only if its rows may get scales.
    row_steps: Option<RowSteps>,
}

/// How a tensor is best rounded. Noise is over its power.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ranges {
    pub(crate) scale: Scale,
    pub(crate) fixed_noise: f64,
    pub(crate) row_zero_point: u8,
    pub(crate) row_noise: f64,
}

/// How far the runs reach on one side of zero.
#[derive(Default)]
struct Tail {
    /// Of the runs that are over: the largest first, and only a few.
    reaches: Vec<f32>,
    runs: usize,
    /// The run that is under way, and its reach so far.
    current: Option<(usize, f32)>,
}

/// One end of a range, and the squared error that it is expected to clip in a run that is yet unseen.
struct End {
    reach: f64,
    clipped: f64,
}

impl Tail {
    fn see(&mut self, run: usize, reach: f32) {
        match &mut self.current {
            Some((current, most)) if *current == run => *most = most.max(reach),
            _ => {
                self.close();
                self.current = Some((run, reach.max(0.0)));
            }
        }
    }

    fn close(&mut self) {
        let Some((_, reach)) = self.current.take() else { return };
        self.runs += 1;
        self.reaches.insert(self.reaches.partition_point(|&other| other > reach), reach);
        self.reaches.truncate(tuning::TAIL_RUNS);
    }

    /// Moves the end that suits the seen values out, as far as the unseen ones are worth.
    ///
    /// The next run exceeds all `n` seen with a chance of 1 in `n + 1`. Take its excess to be
    /// exponential, with the mean of the excesses among the largest seen. More room then costs every
    /// value a little, at the rate `widening` for each unit of it, and spares that one value much.
    fn end(&self, seen: f32, widening: f64) -> End {
        let (furthest, least) = (self.reaches[0], self.reaches[self.reaches.len() - 1]);
        let (furthest, runs) = (f64::from(furthest), self.runs as f64);
        if furthest == 0.0 {
            return End { reach: 0.0, clipped: 0.0 };
        }
        let excesses: f64 = self.reaches.iter().map(|&reach| f64::from(reach - least)).sum();
        let excess = (excesses + tuning::PRIOR_SPACING * furthest) / self.reaches.len() as f64;
        let chance = (runs + 1.0).recip();
        // Where the clipped error, 2 · chance · excess² · exp(−room / excess), falls as fast as the
        // rounding error grows.
        let room = excess * (2.0 * chance * excess / widening).ln();
        let mut reach = if room > 0.0 { furthest + room } else { f64::from(seen) };
        if self.runs < tuning::FEW_RUNS {
            reach = reach.max(f64::from(seen) * (1.0 + tuning::FEW_RUNS_ROOM / runs));
        }
        let beyond = (-(reach - furthest).max(0.0) / excess).exp();
        End { reach: reach.min(f32::MAX.into()), clipped: chance * 2.0 * excess * excess * beyond }
    }
}

impl Spread {
    pub(crate) fn new(tensor: &str, transform: Arc<Transform>, by_rows: bool) -> Self {
        Self {
            tensor: tensor.into(),
            transform,
            values: Collector::new(),
            low_tail: Tail::default(),
            high_tail: Tail::default(),
            row_steps: by_rows.then(RowSteps::default),
        }
    }

    /// `None` if it was empty or zero in every run, which says nothing of its range.
    pub(crate) fn ranges(mut self, cpu: Cpu, grid: Grid) -> Result<Option<Ranges>> {
        if self.values.count() == 0 {
            return Ok(None);
        }
        // What a layer multiplies is no mask, however negative.
        let values = self.values.distribution(Filter::default().keep_masks(true))?;
        let power = values.mean().powi(2) + values.std().powi(2);
        if power == 0.0 {
            return Ok(None);
        }
        self.low_tail.close();
        self.high_tail.close();
        let seen = values.range(cpu, Method::default(), grid)?;
        let per_run = values.count() as f64 / self.high_tail.runs as f64;
        let steps = f64::from(grid.greatest() - grid.least());
        let span = f64::from(seen.high()) - f64::from(seen.low());
        // A run's rounding error is per_run · (span / steps)² / 12. This is its slope in the span.
        let widening = per_run * span / (6.0 * steps * steps);
        let low = self.low_tail.end(-seen.low(), widening);
        let high = self.high_tail.end(seen.high(), widening);
        let range = Range::new(-low.reach as f32, high.reach as f32)?;
        let (step, zero_point) = choose_params(range, grid);
        let clipped = (low.clipped + high.clipped) / per_run / power;

        let may_clip_a_sign = values.count() >= tuning::VALUES_TO_RULE_OUT_A_SIGN;
        let is_allowed = |zero_point| may_clip_a_sign || zero_point == 128;
        let rows = self.row_steps.and_then(|steps| steps.best(is_allowed));
        Ok(Some(Ranges {
            scale: Scale { step, zero_point },
            fixed_noise: noise_at(values.estimate(range, grid).sqnr) + clipped,
            row_zero_point: rows.map_or(128, |rows| rows.zero_point),
            // Zeros have a code of their own.
            row_noise: rows.map_or(0.0, |rows| rows.variance * (1.0 - values.sparsity()) / power),
        }))
    }
}

impl Watcher for Spread {
    fn tensors(&self) -> &[String] {
        slice::from_ref(&self.tensor)
    }

    fn see(&mut self, cpu: Cpu, seen: Seen) -> Result<()> {
        let values = self.transform.rows(cpu, seen.rows)?;
        if values.is_empty() {
            return Ok(());
        }
        self.values.observe(cpu, &values)?;
        if self.values.non_finite() > 0 {
            return Err(Error::NonFinite);
        }
        let (all, mut low, mut high) = (qcalib::Axis::new(1, values.len(), 1)?, [0.0], [0.0]);
        reduce::min(cpu, &values, all, &mut low)?;
        reduce::max(cpu, &values, all, &mut high)?;
        self.low_tail.see(seen.run, -low[0]);
        self.high_tail.see(seen.run, high[0]);
        match &mut self.row_steps {
            Some(steps) => steps.observe(cpu, &values, seen.whole.width()),
            None => Ok(()),
        }
    }
}
