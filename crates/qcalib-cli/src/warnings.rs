//! What is wrong with a tensor, and what to do about it.

use qcalib::Outlier;

use crate::calibration::{Calibration, Plan, Tensor};
use crate::console::Console;
use crate::text::{counted, decibels, listed, number};

/// Below this, the noise has a tenth of the signal's amplitude.
pub(crate) const LOW_SQNR: f64 = 20.0;
/// Warnings shown on standard error without `-v`.
const SHOWN: usize = 12;

pub(crate) fn of(tensor: &Tensor, plan: Plan) -> Vec<String> {
    let statistics = &tensor.statistics;
    let mut warnings = Vec::new();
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
    warnings.extend(tensor.outlier.as_ref().map(outlier));
    if tensor.cost.sqnr < LOW_SQNR {
        let remedy = if plan.method.name() == "kl" || plan.method.name() == "percentile" {
            "Try --method lp"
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

/// Writes the warnings to standard error, those of the worst tensors first.
pub(crate) fn tell(console: Console, calibration: &Calibration) {
    let tensors = calibration.worst_first().into_iter();
    let mut warnings = tensors.flat_map(|(_, tensor)| {
        of(tensor, calibration.plan).into_iter().map(move |warning| (&tensor.name, warning))
    });
    let shown = if console == Console::Verbose { usize::MAX } else { SHOWN };
    for (name, warning) in warnings.by_ref().take(shown) {
        console.warn(format_args!("{name}: {warning}"));
    }
    if let more @ 1.. = warnings.count() {
        let more = counted(more, "more warning");
        console.note(format_args!("{more}: -v and --format json show them all"));
    }
}
