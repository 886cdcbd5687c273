//! Chooses the damping and the scaling of one tensor's readers, by their noise on held-out rows.

use std::sync::Arc;

use qcalib::layer::{Compensation, Damping, Weights, output_noise};
use qcalib::{Axis, Cpu};

use super::inputs::Inputs;
use super::scaling::Scaling;
use crate::error::Result;
use crate::network::Network;
use crate::subject::Group;
use crate::tuning;

/// The formats in which a subject's weights will be stored.
pub trait Storage: Sync {
    /// What whole rows of a site's weights become, each row being an output's.
    ///
    /// # Errors
    /// If the format cannot hold them.
    fn restore(&self, site: usize, rows: &[f32], compensation: &Compensation) -> Result<Vec<f32>>;
}

/// How to round a site's weights, as they are once the subject is rescaled.
#[derive(Clone, Debug)]
pub struct Compensated {
    /// It is shared with the other readers of the site's input.
    pub compensation: Arc<Compensation>,
    /// The share of each input's power that was added to the Hessian: +∞ if only its diagonal paid.
    pub damping: f32,
    /// The power of their input's size by which the weights were scaled, or 0.
    pub smoothing: f32,
}

pub(super) struct Choice {
    compensation: Compensation,
    damping: f32,
    scaling: Scaling,
    /// The sum over the sites of the logarithm of their noise, so that each counts alike.
    noise: f64,
}

impl Choice {
    /// Those for the tensor's group, if it is to be rescaled.
    pub(super) fn factors(&self) -> Option<Vec<f32>> {
        (self.scaling.strength > 0.0).then(|| self.scaling.of_group.clone())
    }

    pub(super) fn finish(mut self, is_rescaled: bool) -> Result<Compensated> {
        if !is_rescaled {
            self.scaling = Scaling::none(self.scaling.of_inputs.len());
        }
        self.compensation.rescale(&self.scaling.of_inputs)?;
        let (compensation, smoothing) = (Arc::new(self.compensation), self.scaling.strength);
        Ok(Compensated { compensation, damping: self.damping, smoothing })
    }
}

pub(super) struct Chooser<'a> {
    pub(super) cpu: Cpu,
    pub(super) network: &'a Network,
    pub(super) storage: &'a dyn Storage,
    pub(super) sites: &'a [usize],
    pub(super) inputs: Inputs<'a>,
}

impl Chooser<'_> {
    /// `group` is the tensor's, if it can be rescaled.
    pub(super) fn choose(self, group: Option<&Group>) -> Result<Choice> {
        if self.inputs.held_out.is_empty() {
            return self.cautious();
        }
        let sample = |&site: &usize| self.network.sites[site].sample_outputs(tuning::TRIED_OUTPUTS);
        let samples = Vec::from_iter(self.sites.iter().map(sample));
        let mut scalings = self.scalings(group).into_iter();
        let usual = scalings.next().expect("there is always one");
        let damped = |damping| -> Result<Choice> {
            let shares = Damping { own: damping, median: tuning::QUIET_POWER };
            let mut compensation = Compensation::new(self.cpu, &self.inputs.hessian, shares)?;
            let noise = self.noise(&samples, &mut compensation, &usual)?;
            Ok(Choice { compensation, damping, scaling: usual.clone(), noise })
        };

        // Each damping costs a factorization, and the noise has one trough.
        let [least, greater @ ..] = tuning::DAMPINGS;
        let mut best = damped(least)?;
        for damping in greater {
            let next = damped(damping)?;
            if next.noise >= best.noise {
                break;
            }
            best = next;
        }
        for scaling in scalings {
            let noise = self.noise(&samples, &mut best.compensation, &scaling)?;
            if noise < best.noise {
                (best.scaling, best.noise) = (scaling, noise);
            }
        }
        Ok(best)
    }

    /// With no rows to show what pays, only the Hessian's diagonal is used.
    fn cautious(self) -> Result<Choice> {
        let shares = Damping { own: f32::INFINITY, median: tuning::QUIET_POWER };
        let compensation = Compensation::new(self.cpu, &self.inputs.hessian, shares)?;
        let scaling = Scaling::none(self.network.sites[self.sites[0]].inputs());
        Ok(Choice { compensation, damping: shares.own, scaling, noise: f64::NAN })
    }

    /// The most likely one first.
    fn scalings(&self, group: Option<&Group>) -> Vec<Scaling> {
        let powers = self.inputs.hessian.powers();
        let Some(group) = group else { return vec![Scaling::none(powers.len())] };
        tuning::SCALING_STRENGTHS.map(|strength| Scaling::new(group, &powers, strength)).into()
    }

    fn noise(
        &self,
        samples: &[Vec<f32>],
        compensation: &mut Compensation,
        scaling: &Scaling,
    ) -> Result<f64> {
        let (factors, held_out) = (&scaling.of_inputs, &self.inputs.held_out);
        compensation.rescale(factors)?;
        let rows = |values: &[f32]| Axis::new(1, values.len() / factors.len(), factors.len());
        let mut errors = Vec::new();
        for (&site, sample) in self.sites.iter().zip(samples) {
            let scaled = sample.iter().zip(factors.iter().cycle()).map(|(w, factor)| w * factor);
            let mut restored = self.storage.restore(site, &Vec::from_iter(scaled), compensation)?;
            for ((x, weight), factor) in restored.iter_mut().zip(sample).zip(factors.iter().cycle())
            {
                *x = *x / factor - weight;
            }
            errors.push(restored);
        }
        let held_out = Weights::new(held_out, rows(held_out)?)?;
        let of_site = |errors: &Vec<f32>| -> Result<f64> {
            let noise = output_noise(self.cpu, Weights::new(errors, rows(errors)?)?, held_out)?;
            Ok(libm::log(noise.max(f64::MIN_POSITIVE)))
        };
        errors.iter().map(of_site).sum()
    }
}
