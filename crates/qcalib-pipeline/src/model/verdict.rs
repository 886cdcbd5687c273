//! Whether a result may be written, and what to say of it.

use qcalib_plan::Precision;

use super::options::{DEFAULT_FLOOR, QuantizeOptions, WeightType};
use super::result::{OutputFigures, Quantization, worst};
use crate::checked::CheckedOn;
use crate::error::{Result, bail, ensure};
use crate::text::{counted, decibels, listed};

/// Under this fidelity an output is noise: its error has half of its power.
const NOISE: f64 = 3.0;
/// Scores in 4 bits whose rows agree less often than this are poor. SmolLM2 keeps 75 % without data.
const LEAST_INT4_TOP1: f64 = 0.7;
/// With fewer feeds than this, under two are held out, and the figures are loose.
const FEW_FEEDS: usize = 8;

/// Fails, with what was reached and what would work, if the result is not to be written.
/// `searched` is the fidelity that the search saw, on held-out feeds or on made-up inputs.
pub(super) fn refuse_if_poor(
    result: &Quantization,
    searched: Option<f64>,
    options: &QuantizeOptions,
) -> Result<()> {
    const ANYWAY: &str = "--min-sqnr 0 writes whatever comes";
    if options.min_sqnr == Some(0.0) {
        return Ok(());
    }
    let floor = options.floor().unwrap_or(NOISE);
    let Some(output) = worst(&result.outputs) else {
        ensure!(
            searched.is_none_or(|fidelity| fidelity >= floor),
            "on made-up inputs no quantized form keeps the outputs, and nothing was written. Give real ones with --data; {ANYWAY}"
        );
        return refuse_if_pointless(result);
    };
    if output.fidelity >= floor {
        return refuse_if_pointless(result);
    }
    let goal = match options.min_sqnr {
        Some(floor) => format!("cannot reach --min-sqnr {floor}"),
        None if floor == NOISE => "the result is noise".into(),
        None => format!("cannot reach the floor of {}", decibels(floor)),
    };
    let part = output.worst_part.as_ref().map(|part| format!(" ({part})")).unwrap_or_default();
    let reached = match output.fidelity.is_finite() {
        true => format!(
            "the best was {} for the output {}{part}",
            decibels(output.fidelity),
            output.name
        ),
        false => format!("the output {} is lost or cannot be measured{part}", output.name),
    };
    let was_reached_elsewhere = searched.is_some_and(|fidelity| fidelity >= floor);
    let advice = match result.checked_on {
        _ if options.fast => "Leave out --fast, so that the worst layers stay in float; ".into(),
        _ if options.floor().is_none() && options.data.is_none() => {
            "Add --data and --min-sqnr 10, which widens the worst layers; ".into()
        }
        _ if options.floor().is_none() => {
            "Add --min-sqnr 10, which widens the worst layers; ".into()
        }
        Some(CheckedOn::Check) if was_reached_elsewhere => {
            "Add feeds like those of --check to --data; ".into()
        }
        Some(CheckedOn::Calibration) if output.fidelity >= 1.0 => {
            format!("--min-sqnr {} can be reached, and ", output.fidelity.floor())
        }
        _ => String::new(),
    };
    bail!("{goal}: {reached}, and nothing was written. {advice}{ANYWAY}")
}

fn refuse_if_pointless(result: &Quantization) -> Result<()> {
    let reasons = result
        .layers
        .iter()
        .map(|layer| format!("{} ({})", layer.name, layer.reason.as_deref().unwrap_or_default()));
    ensure!(
        result.layers.iter().any(|layer| layer.weights != Precision::Float),
        "nothing would be gained, and nothing was written: all layers stay in float: {}",
        listed(reasons)
    );
    Ok(())
}

/// For results that were asked to be less than good, and for figures that rest on little.
pub(super) fn warnings(
    result: &Quantization,
    options: &QuantizeOptions,
    distinct_data: usize,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if options.weights == WeightType::Int4 {
        let has_moved = |output: &&OutputFigures| {
            output.kld.is_some() && output.top1.is_some_and(|top1| top1 < LEAST_INT4_TOP1)
        };
        if let Some(output) = result.outputs.iter().find(has_moved) {
            let advice = match options.data {
                None => "add --data, so that the weights are rounded against real inputs".into(),
                Some(_) if options.fast => "leave out --fast".into(),
                Some(_) => format!(
                    "try --min-sqnr {:.0}, which gives up size for accuracy",
                    output.fidelity.max(0.0) + 5.0
                ),
            };
            let share = 100.0 * output.top1.unwrap_or_default();
            warnings.push(format!(
                "the output {} keeps its top-1 in only {share:.0}% of rows: {advice}",
                output.name
            ));
        }
    } else if options.min_sqnr.is_none_or(|floor| floor == 0.0) {
        let flag = if options.fast { "--fast" } else { "--min-sqnr 0" };
        warnings.extend(under_the_floor(
            &result.outputs,
            &format!("leave out {flag}, so that the worst layers stay in float"),
        ));
    }
    if (1..FEW_FEEDS).contains(&distinct_data) {
        warnings.push(format!(
            "--data has only {}, so little could be fitted or checked: give it 32 or more, like the real inputs",
            counted(distinct_data, "feed")
        ));
    }
    warnings
}

/// A warning for the outputs under the default floor, if there are any.
pub(super) fn under_the_floor(outputs: &[OutputFigures], advice: &str) -> Option<String> {
    let fault = |output: &OutputFigures| match &output.worst_part {
        Some(fault) if !output.fidelity.is_finite() => format!("{} is lost ({fault})", output.name),
        _ => format!("{} has a fidelity of only {}", output.name, decibels(output.fidelity)),
    };
    let faults =
        Vec::from_iter(outputs.iter().filter(|output| output.fidelity < DEFAULT_FLOOR).map(fault));
    (!faults.is_empty()).then(|| format!("the output {}: {advice}", listed(faults)))
}
