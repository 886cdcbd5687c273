//! Watches the layers' inputs, and gives each layer its scales and codes.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::iter::repeat;
use std::sync::Arc;

use qcalib::layer::{Hessian, Weights, bias_correction};
use qcalib_onnx::quantize::{Codes, Input, Kind, Layer, LayerPlan, Layout, Network, Plan};

use super::hessians::{Hessians, damping};
use super::options::QuantizeOptions;
use super::patches::squares;
use super::ranges::{Rounding, Spread};
use super::reference::Reference;
use super::result::Precision;
use super::roles::{self, Role, can_scale_rows, input_grid, rounder};
use super::runs::{Runs, Watcher, each};
use crate::error::{Context, Result};
use crate::job::Job;
use crate::threads::try_map;

/// Hessians may take this much more than the model itself. Those that do not fit wait for another
/// pass over the feeds.
const SPARE_BYTES: u64 = 96 << 20;
/// A scale for each row takes time, so it must leave at most this share of a fixed scale's noise.
const ROWS_PAY: f64 = 0.7;

/// A plan, and the noise that each layer would add to its own output, over that output's power.
pub(super) struct Fitted {
    pub(super) plan: Plan,
    pub(super) noise: Vec<Noise>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Noise {
    pub(super) weights: f64,
    /// Of the input, and of any codes for the output.
    pub(super) fixed: f64,
    pub(super) per_row: Option<(u8, f64)>,
}

impl Noise {
    pub(super) fn with(&self, input: Input) -> f64 {
        self.weights
            + match input {
                Input::Float => 0.0,
                Input::Fixed => self.fixed,
                Input::PerRow(_) => self.per_row.map_or(0.0, |(_, noise)| noise),
            }
    }
}

pub(super) struct Fitter<'a> {
    pub(super) job: Job<'a>,
    pub(super) network: &'a Network,
    pub(super) roles: &'a [Role],
    pub(super) options: &'a QuantizeOptions,
}

impl Fitter<'_> {
    /// Rounds weights to nearest.
    pub(super) fn without_data(&self) -> Result<Fitted> {
        let stage = self.job.stage("rounding", self.roles.len() as u64);
        let rounded = try_map((0..self.roles.len()).collect(), |layer| {
            stage.advance(1)?;
            self.round(layer, &HashMap::new(), &[])
        })?;
        Ok(self.assemble(rounded, &HashMap::new()))
    }

    /// Takes ranges and the `reference` from all runs, and Hessians from those in `fitting`.
    pub(super) fn with_data(
        &self,
        runs: &Runs,
        fitting: &[usize],
        reference: &mut Reference,
    ) -> Result<Fitted> {
        let (mut spreads, mut stages) = (self.spreads(), self.stages().into_iter());
        let (mut roundings, mut rounded) = (HashMap::new(), vec![None; self.roles.len()]);
        let steps = runs.len() + fitting.len() * (stages.len() - 1) + self.roles.len();
        let progress = self.job.stage("calibrating", steps as u64);
        let mut is_first = true;
        for stage in stages.by_ref() {
            let span = tracing::info_span!("observe").entered();
            let mut moments = Vec::from_iter(
                stage.iter().map(|layers| Hessians::new(&self.network.layers[layers[0]], fitting)),
            );
            let mut watchers = Vec::from_iter(each(&mut moments));
            if std::mem::take(&mut is_first) {
                watchers.extend(each(&mut spreads).chain(each(&mut reference.outputs)));
                runs.watch(&self.network.model, &runs.all(), watchers, &progress)?;
                let grid = input_grid(self.network.runtime);
                let chosen = try_map(std::mem::take(&mut spreads), |spread| {
                    Ok((spread.tensor().to_owned(), spread.rounding(self.job, grid)?))
                })?;
                roundings.extend(chosen);
            } else {
                runs.watch(&self.network.model, fitting, watchers, &progress)?;
            }
            drop(span);
            let _span = tracing::info_span!("round").entered();
            let done =
                try_map(stage.into_iter().zip(moments).collect(), |(layers, mut moments)| {
                    moments.flush(self.job)?;
                    progress.advance(layers.len())?;
                    let round =
                        |layer| Ok((layer, self.round(layer, &roundings, &moments.of_groups)?));
                    layers.into_iter().map(round).collect::<Result<Vec<_>>>()
                })?;
            done.into_iter().flatten().for_each(|(layer, codes)| rounded[layer] = codes);
        }
        let rounded =
            try_map(rounded.into_iter().enumerate().collect(), |(layer, done)| match done {
                Some(done) => Ok(Some(done)),
                None => progress.advance(1).and_then(|()| self.round(layer, &roundings, &[])),
            })?;
        Ok(self.assemble(rounded, &roundings))
    }

    fn spreads(&self) -> Vec<Spread> {
        let (layout, inputs) = (Layout::of(self.network), roles::inputs(self.roles));
        let mut by_rows: BTreeMap<_, _> =
            layout.coded(&inputs).into_iter().map(|(name, _)| (name, false)).collect();
        for (layer, role) in self.network.layers.iter().zip(self.roles) {
            let is_integer = role.input != Input::Float;
            if is_integer || self.wants_hessian(layer, role) {
                *by_rows.entry(&layer.input).or_default() |=
                    is_integer && can_scale_rows(self.network, layer, self.options);
            }
        }
        by_rows.into_iter().map(|(name, by_rows)| Spread::new(name, by_rows)).collect()
    }

    fn wants_hessian(&self, layer: &Layer, role: &Role) -> bool {
        let has_rows = matches!(layer.kind, Kind::Product | Kind::Convolution(_));
        has_rows && layer.tie.is_none() && role.weights != Precision::Float && !self.options.fast
    }

    /// For each pass over the feeds, the sets of layers that share a Hessian. There is at least one.
    fn stages(&self) -> Vec<Vec<Vec<usize>>> {
        let layers = &self.network.layers;
        let (mut sets, mut by_input) = (Vec::<Vec<usize>>::new(), HashMap::<_, Vec<usize>>::new());
        for (index, layer) in layers
            .iter()
            .enumerate()
            .filter(|(at, layer)| self.wants_hessian(layer, &self.roles[*at]))
        {
            let earlier = by_input.entry(&layer.input).or_default();
            let is_alike = |other: &Layer| other.kind == layer.kind && other.groups == layer.groups;
            match earlier.iter().find(|&&set| is_alike(&layers[sets[set][0]])) {
                Some(&set) => sets[set].push(index),
                None => {
                    earlier.push(sets.len());
                    sets.push(vec![index]);
                }
            }
        }
        let budget = self.network.model.byte_len() + SPARE_BYTES;
        let (mut stages, mut used) = (vec![Vec::new()], 0);
        for set in sets {
            let layer = &layers[set[0]];
            let bytes = Hessians::bytes(layer);
            if used > 0 && used + bytes > budget {
                stages.push(Vec::new());
                used = 0;
            }
            used += bytes;
            stages.last_mut().expect("there is a stage").push(set);
        }
        stages
    }

    /// A layer's codes, and their noise; `None` if it stays in float, or uses an earlier one's.
    pub(super) fn round(
        &self,
        index: usize,
        roundings: &HashMap<String, Rounding>,
        hessians: &[Hessian],
    ) -> Result<Option<(Arc<Codes>, f64)>> {
        let layers = &self.network.layers;
        let (layer, mut role) = (&layers[index], self.roles[index].clone());
        if role.weights == Precision::Float || layer.tie.is_some_and(|first| first != index) {
            return Ok(None);
        }
        let mut floors = vec![0.0_f32; layer.axis.extent()];
        let users = if layer.tie.is_some() { index..layers.len() } else { index..index + 1 };
        for user in users
            .filter(|&user| layers[user].tie == layer.tie && self.roles[user].input != Input::Float)
        {
            role.input = Input::Fixed;
            // The sums' scale is a normal number, on which the bias leaves room in an `i32`.
            let input_scale = roundings[&layers[user].input].fixed.0;
            for (at, floor) in floors.iter_mut().enumerate() {
                let bias = layers[user].bias.get(at).map_or(0.0, |bias| bias.abs());
                *floor = floor.max((bias / (1 << 28) as f32).max(1e-36) / input_scale);
            }
        }
        let run = || -> Result<_> {
            let mut values = Cow::from(layer.values());
            for (&input, output) in
                role.aside.iter().flat_map(|input| repeat(input).zip(0..layer.axis.extent()))
            {
                values.to_mut()[layer.index_of(output, input)] = 0.0;
            }
            let (cpu, weights) = (self.job.cpu, Weights::new(&values, layer.axis)?);
            let rounder = rounder(layer, &role, self.options)?.least_scales(floors);
            let rounder = rounder.damping(damping(layer, hessians));
            let (rounded, power) = match hessians {
                [] => (rounder.nearest(cpu, weights)?, 1.0),
                _ => (rounder.against(cpu, weights, hessians)?, roundings[&layer.input].power),
            };
            let mut bias_shift = Vec::new();
            if layer.takes_bias && !hessians.is_empty() {
                let mean = Vec::from_iter(hessians.iter().flat_map(Hessian::mean));
                bias_shift = bias_correction(cpu, weights, &rounded.restore(), &mean)?;
            }
            let signal = power * squares(&values);
            let noise = if signal > 0.0 { rounded.noise() / signal } else { 0.0 };
            let bits = if role.weights == Precision::Int4 { 4 } else { 8 };
            Ok(Some((
                Arc::new(Codes { rounded, bits, bias_shift, aside: role.aside.clone() }),
                noise,
            )))
        };
        run().at(|| format!("the weights of {}", layer.name))
    }

    fn assemble(
        &self,
        rounded: Vec<Option<(Arc<Codes>, f64)>>,
        roundings: &HashMap<String, Rounding>,
    ) -> Fitted {
        let layout = Layout::of(self.network);
        let of_layer = |(index, (layer, role)): (usize, (&Layer, &Role))| {
            let (codes, weights) = rounded[layer.tie.unwrap_or(index)].clone().unzip();
            let mut noise = Noise { weights: weights.unwrap_or(0.0), ..Noise::default() };
            let mut input = role.input;
            if input != Input::Float {
                let (own, output) = (roundings[&layer.input], layout.coded_output(index));
                noise.fixed =
                    own.fixed_noise + output.map_or(0.0, |name| roundings[name].fixed_noise);
                noise.per_row =
                    own.per_row.filter(|_| can_scale_rows(self.network, layer, self.options));
                let pays = |&(_, per_row): &(u8, f64)| per_row < ROWS_PAY * own.fixed_noise;
                input = noise
                    .per_row
                    .filter(pays)
                    .map_or(input, |(zero_point, _)| Input::PerRow(zero_point));
            }
            tracing::debug!(layer.name, ?noise, ?input);
            (LayerPlan { weights: codes, input }, noise)
        };
        let (layers, noise) =
            self.network.layers.iter().zip(self.roles).enumerate().map(of_layer).unzip();
        let scales = roundings.iter().map(|(name, rounding)| (name.clone(), rounding.fixed));
        Fitted { plan: Plan { layers, scales: Arc::new(scales.collect()) }, noise }
    }
}
