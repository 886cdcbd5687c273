//! The figures of a model's outputs, against the float model's.

use qcalib_plan::Result;
use qcalib_plan::fidelity::{Agreement, Closeness, Fidelity, Scores};

use super::loaded::Recorded;
use super::reference::{Reference, view};
use super::scores::Meaning;
use crate::model::Model;
use crate::tensor::Tensor;

/// How close one output is to the float model's, over some runs and without padded positions.
#[derive(Clone, Debug)]
pub struct Figures {
    /// The output's name.
    pub name: String,
    /// In dB. `None` unless floats were compared.
    pub sqnr: Option<f64>,
    /// `None` unless floats were compared.
    pub cosine: Option<f64>,
    /// Of its worst part, or of the floats that it is chosen from.
    pub fidelity: Fidelity,
    /// For scores and integers.
    pub top1: Option<f64>,
    /// For a language model's logits.
    pub kld: Option<f64>,
    /// The runs in which the two differ in shape.
    pub reshaped: usize,
}

/// Of one run, or of several. Each list has an entry for each measured tensor.
#[derive(Default)]
struct Sums {
    /// With the model's own choices.
    free: Closeness,
    /// With the float model's.
    forced: Closeness,
    scores: Vec<Scores>,
}

impl Reference<'_> {
    /// Runs a model with the same inputs and outputs, and says how close each output is.
    ///
    /// # Errors
    /// If either model fails on a feed.
    pub fn figures(&self, model: &Model, runs: &[usize]) -> Result<Vec<Figures>> {
        let _span = tracing::info_span!("check", runs = runs.len()).entered();
        let free = self.load_free(model)?;
        let has_choices = !self.choices.tensors.is_empty();
        let forced = has_choices.then(|| self.load_measured(model, &[])).transpose()?;
        let of_runs = self.map(runs, "checking", |recorded| {
            let tensors = free.run(recorded, Vec::new())?;
            let free = self.compare(recorded, &tensors);
            let forced = match &forced {
                Some(forced) => {
                    let forced = forced.run(recorded, Vec::new())?;
                    self.compare_forced(recorded, &forced, || Ok(tensors.clone()))?
                }
                None => free.clone(),
            };
            let scores = (0..tensors.len()).map(|at| self.scores(recorded, at, &tensors[at]));
            Ok(Sums { free, forced, scores: scores.collect() })
        })?;
        let mut total = Sums {
            free: Closeness::total(of_runs.iter().map(|run| &run.free)),
            forced: Closeness::total(of_runs.iter().map(|run| &run.forced)),
            scores: vec![Scores::default(); self.measured.len()],
        };
        for run in &of_runs {
            total.scores.iter_mut().zip(&run.scores).for_each(|(total, own)| total.add(own));
        }
        let holds_floats = Vec::from_iter(
            self.record(&runs[..1])?[0].measured.iter().map(|tensor| view(tensor).is_some()),
        );
        let outputs = self.runs().model().outputs().iter().enumerate();
        Ok(outputs
            .map(|(index, port)| self.of_output(index, &port.name, &total, &holds_floats))
            .collect())
    }

    fn scores(&self, recorded: &Recorded, at: usize, got: &Tensor) -> Scores {
        let wanted = &recorded.measured[at];
        if wanted.shape() != got.shape() {
            return Scores::default();
        }
        let Some((wanted, got)) = view(wanted).zip(view(got)) else {
            let integers = wanted.to_integers().zip(got.to_integers());
            return integers
                .map(|(wanted, got)| Scores::of_indices(&wanted, &got))
                .unwrap_or_default();
        };
        let [wanted, got] = [wanted, got].map(|view| recorded.padding.real_rows(view));
        match self.measured[at].meaning {
            Meaning::Values => Scores::default(),
            Meaning::Scores => Scores::of_rows(wanted.view(), got.view()),
            Meaning::Logits => {
                Scores::of_logits(self.runs().supervisor().cpu(), wanted.view(), got.view())
            }
        }
    }

    fn of_output(&self, index: usize, name: &str, total: &Sums, holds_floats: &[bool]) -> Figures {
        let at = self.measured().position(|measured| measured == name);
        let (witnesses, first_witness) =
            (&self.choices.witnesses, self.measured.len() - self.choices.witnesses.len());
        let of_witnesses = witnesses.iter().zip(&total.forced.0[first_witness..]);
        let of_witnesses = of_witnesses
            .filter(|(witness, _)| witness.outputs.contains(&index))
            .map(|(witness, agreement)| {
                let Fidelity { decibels, part } = agreement.fidelity();
                let part = part.map(|part| format!(", {part}")).unwrap_or_default();
                Fidelity { decibels, part: Some(format!("by way of {}{part}", witness.tensor)) }
            });
        let own = at.map(|at| total.forced.0[at].fidelity());
        let worst =
            own.into_iter().chain(of_witnesses).min_by(|a, b| a.decibels.total_cmp(&b.decibels));
        let free = at.filter(|&at| holds_floats[at]).map(|at| &total.free.0[at]);
        let scores = at.map(|at| total.scores[at]).unwrap_or_default();
        Figures {
            name: name.into(),
            sqnr: free.and_then(Agreement::sqnr),
            cosine: free.and_then(Agreement::cosine),
            fidelity: worst.unwrap_or(Fidelity { decibels: f64::INFINITY, part: None }),
            top1: scores.top1(),
            kld: scores.divergence(),
            reshaped: free.map_or(0, Agreement::reshaped_runs),
        }
    }
}
