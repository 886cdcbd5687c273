//! How close two versions of a tensor are, summed over runs.

use std::sync::Arc;

use qcalib::Cpu;
use qstats::RunningComparison;

/// How close two versions of one tensor are. The default has seen nothing.
#[derive(Clone, Debug, Default)]
pub struct Agreement {
    whole: RunningComparison,
    parts: Vec<PartSums>,
    /// The values that were compared.
    values: usize,
    /// Those that are NaN in both, which says nothing.
    unknown: usize,
    /// Why no floor can be met, whatever the sums say.
    fault: Option<&'static str>,
    reshaped: usize,
}

#[derive(Clone, Debug)]
pub(super) struct PartSums {
    name: Arc<str>,
    sums: RunningComparison,
}

/// The SQNR of an output's worst part.
#[derive(Clone, Debug, PartialEq)]
pub struct Fidelity {
    /// +∞ if nothing differs, and −∞ if the output is ruined or cannot be measured.
    pub decibels: f64,
    /// Which part that is, or what is wrong; `None` if it is the whole.
    pub part: Option<String>,
}

/// Whether all values were finite, and so were taken in.
fn observe(cpu: Cpu, sums: &mut RunningComparison, wanted: &[f32], got: &[f32]) -> bool {
    sums.observe(cpu, wanted, got, f64::NEG_INFINITY, f64::INFINITY).is_ok()
}

impl PartSums {
    pub(super) fn of(cpu: Cpu, name: Arc<str>, wanted: &[f32], got: &[f32]) -> Self {
        let mut sums = RunningComparison::new();
        observe(cpu, &mut sums, wanted, got);
        Self { name, sums }
    }
}

impl Agreement {
    /// Of as many values on both sides. What is not finite is left out if both agree on it, and
    /// else ruins it all.
    pub fn of(cpu: Cpu, wanted: &[f32], got: &[f32]) -> Self {
        let mut agreement = Self { values: wanted.len(), ..Self::default() };
        if observe(cpu, &mut agreement.whole, wanted, got) {
            return agreement;
        }
        let (mut finite_wanted, mut finite_got) = (Vec::new(), Vec::new());
        for (&wanted, &got) in wanted.iter().zip(got) {
            if wanted.is_finite() && got.is_finite() {
                finite_wanted.push(wanted);
                finite_got.push(got);
            } else if wanted.is_nan() && got.is_nan() {
                agreement.unknown += 1;
            } else if wanted != got {
                agreement.fault = Some("NaN or infinity in only one of the models");
            }
        }
        observe(cpu, &mut agreement.whole, &finite_wanted, &finite_got);
        agreement
    }

    /// Of a run in which the two have different shapes.
    pub fn reshaped() -> Self {
        Self { reshaped: 1, ..Self::default() }
    }

    /// Of something that meets no floor, for this reason.
    pub fn failed(fault: &'static str) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    pub(super) fn with_parts(self, parts: Vec<PartSums>) -> Self {
        Self { parts, ..self }
    }

    /// Takes in another run, which was seen through the same lens.
    pub fn add(&mut self, other: &Self) {
        self.whole.merge(&other.whole);
        if self.parts.is_empty() {
            self.parts.clone_from(&other.parts);
        } else {
            let parts = self.parts.iter_mut().zip(&other.parts);
            parts.for_each(|(part, other)| part.sums.merge(&other.sums));
        }
        self.values += other.values;
        self.unknown += other.unknown;
        self.fault = self.fault.or(other.fault);
        self.reshaped += other.reshaped;
    }

    /// The runs in which the shapes differ. The SQNR and the cosine leave those out.
    pub fn reshaped_runs(&self) -> usize {
        self.reshaped
    }

    fn fault(&self) -> Option<&'static str> {
        let is_unknown = self.values > 0 && self.unknown == self.values;
        self.fault.or(is_unknown.then_some("it is all NaN, in the float model too"))
    }

    /// The plain SQNR in dB; `None` if nothing was compared.
    pub fn sqnr(&self) -> Option<f64> {
        match self.whole.finish() {
            _ if self.fault().is_some() => Some(f64::NEG_INFINITY),
            Ok(comparison) => Some(comparison.sqnr),
            Err(_) => (self.values > 0).then_some(f64::INFINITY),
        }
    }

    /// The cosine between the two; `None` if nothing was compared.
    pub fn cosine(&self) -> Option<f64> {
        match self.whole.finish() {
            _ if self.fault().is_some() => Some(0.0),
            Ok(comparison) => Some(comparison.cosine),
            Err(_) => (self.values > 0).then_some(1.0),
        }
    }

    /// The SQNR of the worst part. A tensor that is empty on both sides is exact.
    pub fn fidelity(&self) -> Fidelity {
        let other_shape = (self.reshaped > 0).then_some("its shape differs");
        if let Some(fault) = self.fault().or(other_shape) {
            return Fidelity { decibels: f64::NEG_INFINITY, part: Some(fault.into()) };
        }
        let mut worst = Fidelity { decibels: self.sqnr().unwrap_or(f64::INFINITY), part: None };
        for PartSums { name, sums } in &self.parts {
            let Ok(comparison) = sums.finish() else { continue };
            // A part with no signal in these runs is left to the whole.
            if comparison.sqnr.is_finite() && comparison.sqnr < worst.decibels {
                worst = Fidelity { decibels: comparison.sqnr, part: Some(name.to_string()) };
            }
        }
        worst
    }
}

/// How close all of a model's measured tensors are: its outputs, and what stands in for those that
/// are not floats.
#[derive(Clone, Debug, Default)]
pub struct Closeness(pub Vec<Agreement>);

impl Closeness {
    /// Adds up runs, in their order.
    pub fn total<'a>(runs: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for run in runs {
            total.0.resize(run.0.len(), Agreement::default());
            total.0.iter_mut().zip(&run.0).for_each(|(total, own)| total.add(own));
        }
        total
    }

    /// That of the worst tensor, in dB. If nothing at all was compared, it is −∞.
    pub fn fidelity(&self) -> f64 {
        if self.0.iter().all(|agreement| agreement.values == 0) {
            return f64::NEG_INFINITY;
        }
        self.0.iter().map(|agreement| agreement.fidelity().decibels).fold(f64::INFINITY, f64::min)
    }
}

/// The SQNR of this ratio of noise to signal.
pub fn decibels(noise: f64) -> f64 {
    -10.0 * noise.log10()
}

/// The ratio of noise to signal at this SQNR.
pub fn noise_at(sqnr: f64) -> f64 {
    10_f64.powf(-sqnr / 10.0)
}
