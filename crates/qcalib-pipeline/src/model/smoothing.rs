//! Chooses factors for the channels of each group of tensors, and applies those that pay.

use std::collections::{BTreeMap, HashMap};

use qcalib::layer::{InputScale, Moments, Smoother};
use qcalib::{Axis, Grid};
use qcalib_onnx::quantize::{Group, Input, Kind, Layout, Network};

use super::agreement::decibels;
use super::options::QuantizeOptions;
use super::patches::sample_rows;
use super::result::Precision;
use super::roles::{self, Role, can_scale_rows, input_grid, rounder, weights_of};
use super::runs::{Runs, Seen, Watcher, each};
use crate::error::{Context, Result};
use crate::job::Job;
use crate::threads::try_map;

/// The rows that stand for a tensor where each will get a scale.
const SAMPLED_ROWS: usize = 192;

/// What is known of one tensor's channels.
struct Channels {
    tensor: String,
    axis: usize,
    moments: Moments,
    rows_per_run: usize,
    rows: Vec<f32>,
}

impl Watcher for Channels {
    fn tensor(&self) -> &str {
        &self.tensor
    }

    fn see(&mut self, job: Job, seen: &Seen) -> Result<()> {
        let (whole, x) = (Axis::of(seen.tensor.shape(), self.axis)?, &seen.values[..]);
        match whole.inner() {
            1 => {
                sample_rows(x, whole.extent(), self.rows_per_run, seen.run, &mut self.rows);
                Ok(self.moments.observe(
                    job.cpu,
                    x,
                    Axis::new(x.len() / whole.extent(), whole.extent(), 1)?,
                )?)
            }
            _ => Ok(self.moments.observe(
                job.cpu,
                seen.tensor.as_floats().unwrap_or_default(),
                whole,
            )?),
        }
    }
}

/// The network with its channels rescaled. Each role learns its strength.
pub(super) fn smooth(
    runs: &Runs,
    chosen: &[usize],
    network: Network,
    roles: &mut [Role],
    options: &QuantizeOptions,
) -> Result<Network> {
    let _span = tracing::info_span!("smooth").entered();
    let chosen = &chosen[..chosen.len().min(super::knob("SRUNS", 16.0) as usize)];
    let layout = Layout::of(&network);
    let coded: HashMap<_, _> = layout.coded(&roles::inputs(roles)).into_iter().collect();
    let mut groups = network.groups();
    groups.retain(|group| {
        // A `Mul` between two convolutions would take them out of integers.
        let is_free =
            group.is_folded || !group.tensors.keys().any(|name| coded.get(&**name) == Some(&true));
        is_free && group.readers.iter().any(|&layer| roles[layer].weights != Precision::Float)
    });
    let mut watched = BTreeMap::new();
    for group in &groups {
        let readers = || group.readers.iter().map(|&layer| (&network.layers[layer], &roles[layer]));
        for (name, &axis) in &group.tensors {
            let mut own = readers().filter(|(layer, _)| layer.input == *name).peekable();
            if own.peek().is_some() || coded.contains_key(&**name) {
                let by_rows = own.any(|(layer, role)| {
                    role.input != Input::Float && can_scale_rows(&network, layer, options)
                });
                let rows_per_run = usize::from(by_rows) * SAMPLED_ROWS.div_ceil(chosen.len());
                let (tensor, moments) = (name.clone(), Moments::new(group.channels));
                watched.insert(
                    (name, axis),
                    Channels { tensor, axis, moments, rows_per_run, rows: Vec::new() },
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
        let mut smoother = Smoother::new(group.channels);
        for (name, &axis) in &group.tensors {
            let Some(seen) = watched.get(&(name, axis)) else { continue };
            add_tensor(&mut smoother, seen, group, &network, roles, options)
                .at(|| format!("tensor {name}"))?;
        }
        stage.advance(1).map(|()| smoother.choose(runs.job.cpu))
    })?;
    let mut applied = Vec::new();
    for (group, smoothing) in groups.iter().zip(smoothings) {
        let gain = decibels(smoothing.noise / smoothing.noise_before);
        let is_convolved =
            group.readers.iter().any(|&layer| network.layers[layer].kind != Kind::Product);
        tracing::debug!(
            tensor = group.tensors.keys().next(),
            group.is_folded,
            smoothing.strength,
            gain
        );
        // A `Mul` of its own takes time, the more so on a convolution's large tensors.
        let least_gain = if group.is_folded {
            0.2
        } else if is_convolved {
            3.0
        } else {
            super::knob("SGAIN", 1.0)
        };
        if gain > least_gain {
            group.readers.iter().for_each(|&layer| roles[layer].smoothing = smoothing.strength);
            applied.push((group.clone(), smoothing.factors));
        }
    }
    Ok(network.rescaled(&applied)?)
}

fn add_tensor(
    smoother: &mut Smoother,
    seen: &Channels,
    group: &Group,
    network: &Network,
    roles: &[Role],
    options: &QuantizeOptions,
) -> Result<()> {
    let scale = match &seen.rows[..] {
        [] => InputScale::Fixed(input_grid(network.runtime)),
        rows => InputScale::PerRow(Grid::U8, rows),
    };
    let readers = group.readers.iter().map(|&layer| (&network.layers[layer], &roles[layer]));
    let mut own = readers.clone().filter(|(layer, _)| layer.input == seen.tensor).peekable();
    if own.peek().is_none() {
        // Its noise goes down the residual path, where any reader stands for the rest.
        let (layer, _) = readers.clone().next_back().expect("a group has a reader");
        return Ok(smoother.add_input(&seen.moments, scale, weights_of(layer)?, layer.groups)?);
    }
    for (layer, role) in own {
        if role.input != Input::Float {
            smoother.add_input(&seen.moments, scale, weights_of(layer)?, layer.groups)?;
        }
        if role.weights != Precision::Float {
            let mut rounder = rounder(layer, role, options)?;
            if role.weights == Precision::Int8 {
                let reach = (127.0 * super::knob("WGRID", 1.0)) as i32;
                rounder = qcalib::layer::Rounder::new(Grid::symmetric(-reach, reach)?)
                    .bound_pairs(1)
                    .centred(layer.takes_bias);
            }
            smoother.add_weights(&seen.moments, &rounder, weights_of(layer)?, layer.groups)?;
        }
    }
    Ok(())
}
