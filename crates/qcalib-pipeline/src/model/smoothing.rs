//! Chooses factors for the channels of each group of tensors, and applies those that pay.

use std::collections::{BTreeMap, HashMap};

use qcalib::Grid;
use qcalib::layer::{InputScale, Rounder, Smoother, Smoothing};
use qcalib_onnx::quantize::{Group, Input, Kind, Layer, Layout, Network};

use super::agreement::decibels;
use super::channels::{Channels, Use, reach};
use super::options::QuantizeOptions;
use super::result::Precision;
use super::roles::{self, Role, can_scale_rows, input_grid, rounder, weights_of};
use super::runs::{Runs, Watcher, each};
use crate::error::{Context, Result};
use crate::job::Job;
use crate::threads::try_map;

/// More runs than this hardly change the factors.
const MOST_RUNS: usize = 16;
/// The most channels of a tensor that are multiplied apart, in float.
const MOST_ASIDE: usize = 8;
/// The dB that factors must gain: where the nodes before take them up; where they need a `Mul`;
/// and where that is on a convolution's large tensor.
const LEAST_GAIN: [f64; 3] = [0.2, 1.5, 3.0];
/// The dB that setting channels aside must gain, for its second product.
const LEAST_GAIN_ASIDE: f64 = 2.0;
/// Rounding against the Hessian leaves 8-bit weights about the noise of a grid with this reach.
const FITTED_REACH: i32 = 190;

/// The network with its channels rescaled. Each role learns what was done to its input.
pub(super) fn smooth(
    runs: &Runs,
    chosen: &[usize],
    network: Network,
    roles: &mut [Role],
    options: &QuantizeOptions,
) -> Result<Network> {
    let _span = tracing::info_span!("smooth").entered();
    let (chosen, layout) = (&chosen[..chosen.len().min(MOST_RUNS)], Layout::of(&network));
    let coded: HashMap<_, _> = layout.coded(&roles::inputs(roles)).into_iter().collect();
    let chooser = Chooser { job: runs.job, network: &network, roles, options };
    let mut groups = network.groups();
    groups.retain(|group| {
        // A `Mul` between two convolutions would take them out of integers.
        let splits =
            !group.is_folded && group.tensors.keys().any(|name| coded.get(&**name) == Some(&true));
        !splits && chooser.readers(group).any(|(_, role)| role.weights != Precision::Float)
    });
    let mut watched = BTreeMap::new();
    for group in &groups {
        for (name, &axis) in &group.tensors {
            let of_reader = |(layer, role): (&Layer, &Role)| match role.input {
                Input::Float => Use::Float,
                _ if can_scale_rows(&network, layer, options) => Use::PerRow,
                _ => Use::Fixed,
            };
            let own = chooser.readers(group).find(|(layer, _)| layer.input == *name).map(of_reader);
            if let Some(rounded) = coded.get(&**name).map(|_| Use::Fixed).or(own) {
                watched.insert(
                    (name, axis),
                    Channels::new(name, axis, group.channels, rounded, chosen.len()),
                );
            }
        }
    }
    if watched.is_empty() {
        return Ok(network);
    }
    let (keys, mut watchers): (Vec<_>, Vec<_>) = watched.into_iter().unzip();
    let stage = runs.job.stage("smoothing", (chosen.len() + groups.len()) as u64);
    runs.watch(&network.model, chosen, each(&mut watchers).collect(), &stage)?;
    let watched: HashMap<_, _> = keys.into_iter().zip(&watchers).collect();
    let smoothings = try_map(groups.iter().collect(), |group: &Group| {
        let members = group.tensors.iter().filter_map(|(name, &axis)| watched.get(&(name, axis)));
        stage.advance(1)?;
        chooser.choose(group, &Vec::from_iter(members.copied()))
    })?;

    let mut applied = Vec::new();
    for (group, smoothing) in groups.iter().zip(smoothings) {
        let Some(Smoothing { factors, strength, aside, .. }) = smoothing else { continue };
        for &layer in &group.readers {
            (roles[layer].smoothing, roles[layer].aside) = (strength, aside.clone());
        }
        applied.push((group.clone(), factors));
    }
    Ok(network.rescaled(&applied)?)
}

struct Chooser<'a> {
    job: Job<'a>,
    network: &'a Network,
    roles: &'a [Role],
    options: &'a QuantizeOptions,
}

impl Chooser<'_> {
    fn readers(&self, group: &Group) -> impl DoubleEndedIterator<Item = (&Layer, &Role)> {
        group.readers.iter().map(|&layer| (&self.network.layers[layer], &self.roles[layer]))
    }

    /// The factors for a group, if they gain enough to pay for what they cost.
    fn choose(&self, group: &Group, members: &[&Channels]) -> Result<Option<Smoothing>> {
        let mut smoother = Smoother::new(group.channels);
        for seen in members {
            self.add(&mut smoother, seen, group).at(|| format!("tensor {}", seen.tensor()))?;
        }
        let are_products = self.readers(group).all(|(layer, _)| layer.kind == Kind::Product);
        let mut best = smoother.choose(self.job.cpu);
        if are_products && members.iter().all(|seen| !seen.rows.is_empty()) {
            let most = MOST_ASIDE.min(group.channels / 32);
            let apart = smoother.set_aside(self.job.cpu, &best, most)?;
            if decibels(apart.noise / best.noise) > LEAST_GAIN_ASIDE {
                best = muted(apart, members[0]);
            }
        }
        let gain = decibels(best.noise / best.noise_before);
        tracing::debug!(tensor = members[0].tensor(), best.strength, ?best.aside, gain);
        let [folded, multiplied, convolved] = LEAST_GAIN;
        let least = if group.is_folded {
            folded
        } else if are_products {
            multiplied
        } else {
            convolved
        };
        Ok((gain > least).then_some(best))
    }

    fn add(&self, smoother: &mut Smoother, seen: &Channels, group: &Group) -> Result<()> {
        let scale = match &seen.rows[..] {
            [] => InputScale::Fixed(input_grid(self.network.runtime), seen.doubt()),
            rows => InputScale::PerRow(Grid::U8, rows),
        };
        let mut own =
            self.readers(group).filter(|(layer, _)| layer.input == seen.tensor()).peekable();
        if own.peek().is_none() {
            // Its noise goes down the residual path, where any reader stands for the rest.
            let (layer, _) = self.readers(group).next_back().expect("a group has a reader");
            return Ok(smoother.add_input(
                &seen.moments,
                scale,
                weights_of(layer)?,
                layer.groups,
            )?);
        }
        for (layer, role) in own {
            if role.input != Input::Float {
                smoother.add_input(&seen.moments, scale, weights_of(layer)?, layer.groups)?;
            }
            let rounder = match role.weights {
                Precision::Float => continue,
                Precision::Int4 => rounder(layer, role, self.options)?,
                Precision::Int8 => {
                    let grid = Grid::symmetric(-FITTED_REACH, FITTED_REACH)?;
                    Rounder::new(grid).bound_pairs(1).centred(layer.takes_bias)
                }
            };
            smoother.add_weights(&seen.moments, &rounder, weights_of(layer)?, layer.groups)?;
        }
        Ok(())
    }
}

/// Scales the channels that are set aside down, until they widen no row's range.
fn muted(mut smoothing: Smoothing, seen: &Channels) -> Smoothing {
    let reach = Vec::from_iter(reach(&seen.moments));
    let mut sizes =
        Vec::from_iter(reach.iter().zip(&smoothing.factors).map(|(reach, by)| reach / by));
    sizes.sort_by(f32::total_cmp);
    for &channel in &smoothing.aside {
        let excess = (reach[channel] / sizes[sizes.len() / 2]).min(1e6);
        smoothing.factors[channel] = (256.0 * excess).max(256.0);
    }
    smoothing
}
