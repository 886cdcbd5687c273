//! What is wrong with a tensor, and what to do about it.

use std::ops::RangeInclusive;

use qcalib::Outlier;

use super::plan::Plan;
use super::result::CalibratedTensor;
use crate::text::{counted, decibels, listed, number};

/// Below this, the noise has a tenth of the signal's amplitude.
pub(crate) const LOW_SQNR: f64 = 20.0;
/// What f16 holds. Converters store scales in it, and real layers stay well within it.
const USUAL_SCALES: RangeInclusive<f32> = 1.0 / (1 << 24) as f32..=65504.0;

pub(crate) fn of(tensor: &CalibratedTensor, plan: Plan) -> Vec<String> {
    let statistics = &tensor.statistics;
    let mut warnings = Vec::new();
    if let (Some(axis), None) = (plan.axis, tensor.axis) {
        warnings.push(format!(
            "the extent of axis {axis} varies between its batches, so it has one range in all"
        ));
    }
    if statistics.masked > 0 {
        warnings.push(format!(
            "left out {}, far below the rest. Masks will clip to the low end: if that is not low \
             enough to hide them, keep this tensor in float. --keep-masks counts them",
            counted(statistics.masked, "mask value")
        ));
    }
    if statistics.non_finite > 0 {
        warnings.push(format!(
            "left out {}. Unless they are masks, find the layer that first overflows",
            counted(statistics.non_finite, "non-finite value")
        ));
    }
    if statistics.sparsity == 1.0 {
        warnings.push(
            "all zeros, so its scale is arbitrary. Check that the samples reach this layer".into(),
        );
    } else if !tensor.dead_channels.is_empty() {
        warnings.push(format!(
            "{} of {}, with next to no signal ({}). Prune them, or check that their biases still \
             fit in 32 bits at such a scale",
            counted(tensor.dead_channels.len(), "dead channel"),
            tensor.ranges.len(),
            listed(&tensor.dead_channels)
        ));
    }
    if tensor.overflows {
        warnings.push(
            "the range reaches the end of f32, and its last code restores to infinity unless the \
             reader saturates. Keep this tensor in float"
                .into(),
        );
    }
    let scale = tensor.scales().into_iter().zip(&tensor.ranges).filter_map(|(scale, range)| {
        let reach = range.high().max(-range.low());
        // A range too narrow for any scale of f32 is given the scale 1.
        (reach > 0.0).then_some(scale.min(reach))
    });
    if let Some(scale) = scale.reduce(f32::max).filter(|scale| !USUAL_SCALES.contains(scale)) {
        let effect = match scale > 1.0 {
            true => "every ordinary value beside these becomes 0. If they are masks or padding",
            false => "a bias may not fit in 32 bits beside it. If the layer matters",
        };
        warnings.push(format!(
            "a scale of {} is extreme: f16 cannot hold it, and {effect}, keep this tensor in float",
            number(scale)
        ));
    }
    if let Some(share) = tensor.crushed {
        warnings.push(format!(
            "it joins values of very different sizes: {:.0}% of them are too small for its step of \
             {}, and most of those become 0. If it is a Concat, such as of boxes and scores, keep it \
             in float or quantize its parts apart",
            (100.0 * share).floor(),
            number(tensor.scales()[0])
        ));
    }
    warnings.extend(tensor.outlier.as_ref().map(outlier));
    if tensor.cost.sqnr < LOW_SQNR {
        let remedy =
            if plan.scheme.method.name() == "kl" || plan.scheme.method.name() == "percentile" {
                "Try the default --method"
            } else if plan.axis.is_none() {
                "Try a range per channel (--axis)"
            } else {
                "Try another --axis"
            };
        warnings.push(format!(
            "an SQNR of {} is too low for 8 bits. {remedy}, or keep this tensor in float or 16 bits",
            decibels(tensor.cost.sqnr)
        ));
    }
    warnings
}

fn outlier(outlier: &Outlier) -> String {
    format!(
        "most of the range goes to {}, up to {}; the rest lies in [{}, {}]. Keeping outliers gives \
         an SQNR of {} ({} for the rest); clipping them, {} ({} for the rest). If the model needs \
         them, use --axis or keep this tensor in float",
        counted(outlier.count, "outlier"),
        number(outlier.value),
        number(outlier.bulk.low()),
        number(outlier.bulk.high()),
        decibels(outlier.kept_sqnr),
        decibels(outlier.bulk_sqnr_kept),
        decibels(outlier.clipped_sqnr),
        decibels(outlier.bulk_sqnr_clipped),
    )
}
