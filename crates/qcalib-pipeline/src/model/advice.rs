//! Warnings about a poor result, each with what to try.

use super::options::{DEFAULT_FLOOR, QuantizeOptions, WeightType};
use super::result::{OutputFigures, Quantization};
use crate::text::{counted, decibels, listed};

/// Rows that agree less often than this are poor, whatever their SQNR: for int8, and for int4.
const LEAST_TOP1: [f64; 2] = [0.8, 0.7];
/// Fewer runs than this seldom show a model's ranges.
const FEW_RUNS: usize = 8;

pub(super) fn warnings(
    result: &Quantization,
    options: &QuantizeOptions,
    calibrated_on: usize,
) -> Vec<String> {
    let is_int4 = options.weights == WeightType::Int4;
    let floor = options.floor().or((!is_int4).then_some(DEFAULT_FLOOR));
    let advice = |output: &OutputFigures| {
        let higher =
            (output.sqnr.unwrap_or(0.0) + 5.0).max(if is_int4 { 0.0 } else { DEFAULT_FLOOR });
        match options.data {
            None => "add --data, so that the weights are rounded against real inputs".into(),
            Some(_) if options.fast => "leave out --fast, so that layers are smoothed and the worst stay in float".into(),
            Some(_) if output.sqnr.zip(options.floor()).is_some_and(|(sqnr, floor)| sqnr < floor) => {
                "use more --data that is like the real inputs, or --keep-float on the layers that --report ranks first".into()
            }
            Some(_) => format!("try --min-sqnr {higher:.0}, which gives up {} for accuracy", if is_int4 { "size" } else { "speed" }),
        }
    };
    let mut warnings = poor(&result.outputs, floor, is_int4, advice);
    if (1..FEW_RUNS).contains(&calibrated_on) {
        let runs = counted(calibrated_on, "feed");
        warnings.push(format!(
            "calibrated on only {runs}: give --data 32 or more, like the real inputs"
        ));
    }
    warnings
}

/// A warning for the outputs under `floor`, for those whose top values change, and for those whose
/// shapes do.
pub(super) fn poor(
    outputs: &[OutputFigures],
    floor: Option<f64>,
    is_int4: bool,
    advice: impl Fn(&OutputFigures) -> String,
) -> Vec<String> {
    let is_low =
        |output: &OutputFigures| output.sqnr.zip(floor).is_some_and(|(sqnr, floor)| sqnr < floor);
    let has_moved = |output: &OutputFigures| {
        // Of a language model's outputs, only the logits are scores.
        let is_scores = output.kld.is_some() || outputs.iter().all(|output| output.kld.is_none());
        is_scores && output.reshaped == 0 && output.top1 < LEAST_TOP1[usize::from(is_int4)]
    };
    let warning = |is_poor: &dyn Fn(&OutputFigures) -> bool,
                   fault: &dyn Fn(&OutputFigures) -> String| {
        let poor = Vec::from_iter(outputs.iter().filter(|output| is_poor(output)));
        let faults = listed(poor.iter().map(|output| format!("{} {}", output.name, fault(output))));
        poor.first().map(|first| format!("the output {faults}: {}", advice(first)))
    };
    let found = [
        warning(&is_low, &|output| {
            format!("has an SQNR of only {}", decibels(output.sqnr.unwrap_or_default()))
        }),
        warning(&|output| has_moved(output) && !is_low(output), &|output| {
            format!("keeps its top-1 in only {:.0}% of rows", 100.0 * output.top1)
        }),
        warning(&|output| output.reshaped > 0, &|output| {
            format!("has another shape in {}", counted(output.reshaped, "run"))
        }),
    ];
    found.into_iter().flatten().collect()
}
