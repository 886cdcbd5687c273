//! GPTQ for formats that choose their own scales.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::feedback::{Added, Feedback};
use super::hessian::Hessian;
use super::moments::check_rows;
use super::on_levels::OnLevels;
use super::panel::{Row, WIDTH};
use super::sweep::sweep;
use super::weights::{Weights, for_each_run};
use crate::{Axis, Error, Levels, Step};

/// Every input is taken to have this share of the mean power besides its own, which keeps the
/// factors within `f32`'s precision.
const LEAST_COMMON: f32 = 1e-7;

/// What is added to a Hessian's diagonal, since other inputs will come than those that it saw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Damping {
    /// A share of each input's own power. The more it is, the less the covariances are trusted. If
    /// it is infinite they are not used at all.
    pub own: f32,
    /// A share of the median power, which guards the inputs that were quiet. A few inputs of a
    /// language model have most of the power, so a share of the mean would drown the others.
    pub median: f32,
}

/// The values that the weights of some rows can become.
#[derive(Clone, Copy, Debug)]
pub struct Lattice<'a> {
    /// What the codes stand for.
    pub levels: Levels,
    /// The weights that share a step: a divisor of a row.
    pub group: usize,
    /// One for each group, row after row.
    pub steps: &'a [Step],
}

/// How the weights that read one tensor make up for each other's rounding errors.
///
/// It factors the Hessian once, for any number of matrices, which may come a few rows at a time.
///
/// ```
/// use qcalib::layer::{Compensation, Damping, Hessian, Lattice};
/// use qcalib::{Cpu, Levels, Step};
///
/// // The two inputs are always equal, so only the sum of their weights matters.
/// let (cpu, mut seen) = (Cpu::detect(), Hessian::new(2));
/// seen.observe(cpu, &Vec::from_iter((0..1000).map(|i| (i / 2 % 7) as f32)))?;
/// let compensation = Compensation::new(cpu, &seen, Damping { own: 0.01, median: 0.01 })?;
///
/// let levels = Levels::Integers { least: -8, greatest: 7 };
/// let lattice = Lattice { levels, group: 2, steps: &[Step { scale: 1.0, offset: 0.0 }] };
/// assert_eq!(compensation.round(cpu, &[0.4, 0.4], lattice)?, [0.0, 1.0]);
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compensation {
    feedback: Vec<Feedback>,
    importance: Vec<f32>,
    factors: Vec<f32>,
}

impl Compensation {
    /// # Errors
    /// [`Error::Parameter`] if a damping is negative or NaN; [`Error::Empty`] if there are no inputs;
    /// [`Error::Overflow`] if their squares left `f32`.
    pub fn new(cpu: Cpu, hessian: &Hessian, damping: Damping) -> Result<Self, Error> {
        for share in [damping.own, damping.median] {
            Error::check_parameter("the damping", "at least 0", share.into(), share >= 0.0)?;
        }
        let powers = hessian.powers();
        let mut sorted = powers.clone();
        sorted.sort_by(f32::total_cmp);
        let median = *sorted.get(sorted.len() / 2).ok_or(Error::Empty)?;
        let mean = (powers.iter().map(|&x| f64::from(x)).sum::<f64>() / powers.len() as f64) as f32;
        if !mean.is_finite() {
            return Err(Error::Overflow);
        }
        let mean = mean.max(f32::MIN_POSITIVE);
        let common = (damping.median * median / mean).clamp(LEAST_COMMON, LEAST_COMMON.recip());
        let feedback = match damping.own.is_finite() {
            true => Feedback::of(cpu, hessian, false, Added { own: damping.own, common })?.0,
            false => vec![Feedback::none(powers.len())],
        };
        let importance = powers.iter().map(|power| power / mean + common).collect();
        Ok(Self { feedback, importance, factors: vec![1.0; powers.len()] })
    }

    /// Says that the inputs are now those that the Hessian saw divided by `factors`, and that the
    /// weights will come multiplied by them.
    ///
    /// # Errors
    /// [`Error::Length`], or [`Error::Parameter`] unless each is positive and normal.
    pub fn rescale(&mut self, factors: &[f32]) -> Result<(), Error> {
        Error::check_length(self.factors.len(), factors.len())?;
        for &factor in factors {
            let is_valid = factor > 0.0 && factor.is_normal();
            Error::check_parameter("a factor", "positive and normal", factor.into(), is_valid)?;
        }
        self.factors.copy_from_slice(factors);
        Ok(())
    }

    /// What a squared error in each input's weight counts for, to choose the scales by.
    pub fn importance(&self) -> Vec<f32> {
        let pairs = self.importance.iter().zip(&self.factors);
        pairs.map(|(importance, factor)| importance / (factor * factor)).collect()
    }

    /// The values of `lattice` that whole `rows` of finite weights become. Each row is an output's.
    ///
    /// # Errors
    /// [`Error::Length`], or [`Error::Parameter`] for a group that does not divide a row.
    pub fn round(&self, cpu: Cpu, rows: &[f32], lattice: Lattice) -> Result<Vec<f32>, Error> {
        let (inputs, group) = (self.factors.len(), lattice.group);
        check_rows(rows, inputs)?;
        let divides = group > 0 && inputs.is_multiple_of(group);
        Error::check_parameter("the group", "a divisor of the inputs", group as f64, divides)?;
        Error::check_length(rows.len() / group, lattice.steps.len())?;
        let mut rounded = rows.to_vec();
        cpu.for_each_part(&mut rounded, WIDTH * inputs, |start, rows| {
            let steps = lattice.steps[start / group..].chunks(WIDTH * inputs / group);
            for (rows, steps) in rows.chunks_mut(WIDTH * inputs).zip(steps) {
                self.round_panel(cpu, rows, Lattice { steps, ..lattice });
            }
        });
        Ok(rounded)
    }

    /// In place, for up to 64 rows.
    fn round_panel(&self, cpu: Cpu, rows: &mut [f32], lattice: Lattice) {
        let Lattice { levels, group, steps } = lattice;
        let (factors, inputs) = (&self.factors[..], self.factors.len());
        let (outputs, groups) = (rows.len() / inputs, inputs / group);
        let axis = Axis::new(1, outputs, inputs).expect("a slice holds that many");

        let mut weights = vec![Row::ZERO; inputs];
        Weights { values: rows, axis }.load(0..outputs, &mut weights);
        for (row, factor) in weights.iter_mut().zip(factors) {
            row.iter_mut().for_each(|weight| *weight /= factor);
        }
        let (mut scales, mut offsets) = (vec![Row::ZERO; groups], vec![Row::ZERO; groups]);
        for (lane, steps) in steps.chunks(groups).enumerate() {
            for (at, step) in steps.iter().enumerate() {
                (scales[at][lane], offsets[at][lane]) = (step.scale, step.offset);
            }
        }

        let (restored, mut errors) = (&mut vec![Row::ZERO; inputs], Vec::with_capacity(inputs));
        let (scales, offsets) = (&scales, &offsets);
        let mut values = OnLevels { levels, group, scales, offsets, factors, restored };
        for feedback in &self.feedback {
            sweep(cpu, &weights, feedback, &mut values, &mut errors);
        }
        for_each_run(axis, 0..outputs, |lane, inputs, at| {
            rows[at..].iter_mut().zip(&restored[inputs]).for_each(|(out, row)| *out = row[lane]);
        });
    }
}
