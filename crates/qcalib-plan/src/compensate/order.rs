//! The order of the steps.

use super::choose::{Chooser, Compensated, Storage};
use super::inputs::Inputs;
use crate::error::{Context, Result};
use crate::request::Split;
use crate::subject::{Subject, each};
use crate::supervisor::Supervisor;

/// Says for each site how to round its weights (GPTQ), and may rescale the subject first (AWQ).
/// Sites that are untouchable, or no products, get `None`.
///
/// Hessians come from the fitting runs. The held-out runs choose how far to trust them. It starts
/// no stage of its own.
///
/// # Errors
/// If the subject or the storage fails, or inputs are not finite.
pub fn compensate(
    subject: &mut dyn Subject,
    storage: &dyn Storage,
    split: &Split,
    supervisor: &dyn Supervisor,
) -> Result<Vec<Option<Compensated>>> {
    let (network, groups, cpu) = (subject.network(), subject.groups(), supervisor.cpu().parallel());
    let operands = network.operands();
    let mut inputs = Vec::from_iter(operands.iter().map(|set| Inputs::new(network, set, split)));
    let runs = [&split.fitting[..], &split.held_out].concat();
    subject.observe("calibrating", &runs, each(&mut inputs).collect())?;

    let (mut choices, mut factors) = (Vec::new(), Vec::new());
    for (sites, inputs) in operands.iter().zip(inputs) {
        let group = groups.iter().position(|group| group.is_folded && group.readers == *sites);
        let chooser = Chooser { cpu, network, storage, sites, inputs };
        let choice = chooser.choose(group.map(|index| &groups[index]));
        let choice = choice.at(|| &network.sites[sites[0]].name)?;
        factors.extend(group.zip(choice.factors()));
        choices.push(choice);
        supervisor.advance(0)?;
    }

    let mut of_sites = vec![None; network.sites.len()];
    let is_rescaled = subject.rescale(&factors)?;
    for (sites, choice) in operands.iter().zip(choices) {
        let compensated = choice.finish(is_rescaled)?;
        sites.iter().for_each(|&site| of_sites[site] = Some(compensated.clone()));
    }
    Ok(of_sites)
}
