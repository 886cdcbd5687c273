//! Bias correction (Nagel et al. 2019): takes the mean error of rounding off a site's bias.

use qcalib::layer::{Hessian, Rounded, Weights, bias_correction};

use super::draft::{Job, Role};
use crate::error::Result;
use crate::network::Network;
use crate::plan::Precision;
use crate::request::Technique;
use crate::site::{Kind, Site};
use crate::watch::squares;

/// Whether the bias of `tie` can be corrected from a Hessian of `inputs`. Those must be the inputs
/// of its sites, and of no others.
pub(super) fn can_be_corrected(
    network: &Network,
    tie: &[usize],
    role: &Role,
    inputs: &[String],
) -> bool {
    let is_table = |site: usize| matches!(network.sites[site].kind, Kind::Table);
    let layers = Vec::from_iter(tie.iter().copied().filter(|&site| !is_table(site)));
    // A head's input has a large mean, so it is worth a bias of its own: 6 dB on distilgpt2's. Its
    // twins are those in the branches of a merged decoder.
    let are_heads = role.weights == Precision::Int8
        && layers.iter().all(|&site| network.sites[site].is_like_a_head());
    let takes_bias = matches!(tie, &[site] if network.sites[site].takes_bias);
    // A bias that suits loud clips would drown a quiet one.
    let has_known_size = layers.iter().all(|&site| network.sites[site].unknown_range.is_none());
    (are_heads || takes_bias) && has_known_size && network.inputs_of(&layers) == inputs
}

/// GPTQ sees to the mean of a product's input too, unless that outweighs the rest. Correcting
/// every product's bias gains MiniLM and DINOv2 nothing, and costs DistilBERT 2 to 7 dB.
pub(super) fn needs_correction(job: Job, site: &Site, hessians: &[Hessian]) -> bool {
    let Powers { variance, of_mean } = Powers::of(hessians);
    !site.is_product() || !job.request.uses(Technique::Gptq) || of_mean > variance
}

/// The mean error of rounding, but only as much of it as is not chance: the square of a mean of
/// `n` rows is too large by their variance over `n` (James and Stein 1961).
pub(super) fn shift(
    job: Job,
    weights: Weights,
    rounded: &Rounded<i8>,
    hessians: &[Hessian],
) -> Result<Vec<f32>> {
    let (powers, rows) = (Powers::of(hessians), hessians[0].rows() as f64);
    let chance = powers.variance / (rows - 1.0) / powers.of_mean;
    if chance.is_nan() || chance >= 1.0 {
        return Ok(Vec::new());
    }
    let means = hessians.iter().flat_map(Hessian::mean);
    let trusted = Vec::from_iter(means.map(|mean| mean * (1.0 - chance) as f32));
    Ok(bias_correction(job.cpu, weights, &rounded.restore(), &trusted)?)
}

/// The two parts of an input's power, as a mean over the inputs.
pub(super) struct Powers {
    pub(super) variance: f64,
    pub(super) of_mean: f64,
}

impl Powers {
    pub(super) fn of(hessians: &[Hessian]) -> Self {
        let (mut variance, mut of_mean, mut inputs) = (0.0, 0.0, 0);
        for hessian in hessians {
            let means = hessian.mean();
            let variances = (0..means.len()).filter_map(|input| hessian.covariance(input, input));
            variance += variances.map(|variance| f64::from(variance.max(0.0))).sum::<f64>();
            of_mean += squares(&means);
            inputs += means.len();
        }
        Self { variance: variance / inputs as f64, of_mean: of_mean / inputs as f64 }
    }
}
