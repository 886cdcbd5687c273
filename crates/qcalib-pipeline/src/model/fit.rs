//! Watches the layers' inputs, and gives each layer its scales and codes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use qcalib::layer::{Hessian, bias_correction};
use qcalib_onnx::quantize::{Codes, Input, Kind, Layer, LayerPlan, Layout, Network, Plan};

use super::options::QuantizeOptions;
use super::patches::{sample_patches, sample_rows};
use super::ranges::{Rounding, Spread};
use super::reference::Reference;
use super::result::Precision;
use super::roles::{self, Role, can_scale_rows, input_grid, rounder, weights_of};
use super::runs::{Runs, Seen, Watcher, each};
use crate::error::{Context, Result};
use crate::job::Job;
use crate::threads::try_map;

/// Hessians may take this much more than the model itself. Those that do not fit wait for another
/// pass over the feeds.
const SPARE_BYTES: u64 = 96 << 20;
/// A Hessian takes rows at full speed in batches of this many.
const BATCH_ROWS: usize = 192;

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
            let mut moments =
                Vec::from_iter(stage.iter().map(|layers| self.second_moments(layers[0], fitting)));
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
                        |layer| Ok((layer, self.round(layer, &roundings, &moments.hessians)?));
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
            let bytes = (layer.groups
                * layer.inputs()
                * (2 * block_width(layer) + 256 + 4 * BATCH_ROWS)) as u64;
            if used > 0 && used + bytes > budget {
                stages.push(Vec::new());
                used = 0;
            }
            used += bytes;
            stages.last_mut().expect("there is a stage").push(set);
        }
        stages
    }

    fn second_moments<'a>(&'a self, layer: usize, runs: &'a [usize]) -> SecondMoments<'a> {
        let layer = &self.network.layers[layer];
        let width = block_width(layer);
        let rows = (super::knob("ROWS", 4.0) as usize * width).max(if layer.groups > 1 {
            1024
        } else {
            2048
        });
        SecondMoments {
            hessians: vec![Hessian::in_blocks(layer.inputs(), width); layer.groups],
            waiting: vec![Vec::new(); layer.groups],
            rows_per_run: rows.div_ceil(runs.len()),
            layer,
            runs,
        }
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
            let (cpu, weights) = (self.job.cpu, weights_of(layer)?);
            let rounder = rounder(layer, &role, self.options)?.least_scales(floors);
            let (rounded, power) = match hessians {
                [] => (rounder.nearest(cpu, weights)?, 1.0),
                _ => (rounder.against(cpu, weights, hessians)?, roundings[&layer.input].power),
            };
            let mut bias_shift = Vec::new();
            if layer.takes_bias && !hessians.is_empty() && super::knob("BIAS", 1.0) > 0.0 {
                let mean = Vec::from_iter(hessians.iter().flat_map(Hessian::mean));
                bias_shift = bias_correction(cpu, weights, &rounded.restore(), &mean)?;
            }
            let signal = power * squares(layer.values());
            let noise = if signal > 0.0 { rounded.noise() / signal } else { 0.0 };
            let bits = if role.weights == Precision::Int4 { 4 } else { 8 };
            Ok(Some((Arc::new(Codes { rounded, bits, bias_shift }), noise)))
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
                // A scale for each row takes time, so it must buy at least this share of the noise.
                let pays = |&(_, per_row): &(u8, f64)| {
                    per_row < super::knob("ROWGAIN", 0.7) * own.fixed_noise
                };
                input = noise
                    .per_row
                    .filter(pays)
                    .map_or(input, |(zero_point, _)| Input::PerRow(zero_point));
            }
            (LayerPlan { weights: codes, input }, noise)
        };
        let (layers, noise) =
            self.network.layers.iter().zip(self.roles).enumerate().map(of_layer).unzip();
        let scales = roundings.iter().map(|(name, rounding)| (name.clone(), rounding.fixed));
        Fitted { plan: Plan { layers, scales: Arc::new(scales.collect()) }, noise }
    }
}

/// Eight sums side by side, which the compiler can make vectors of.
fn squares(values: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    for values in values.chunks(8) {
        sums.iter_mut().zip(values).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
    }
    sums.iter().sum()
}

/// The inputs that are rounded together: equal parts, in whole channels.
fn block_width(layer: &Layer) -> usize {
    let widest = if layer.kind == Kind::Product {
        super::knob("BLOCK", 3072.0)
    } else {
        super::knob("CBLOCK", 1152.0)
    } as usize;
    if widest == 1 {
        return 1;
    }
    let parts = layer.inputs().div_ceil(widest);
    (layer.inputs() / layer.positions()).div_ceil(parts) * layer.positions()
}

/// The Hessians of a layer's groups.
struct SecondMoments<'a> {
    layer: &'a Layer,
    runs: &'a [usize],
    rows_per_run: usize,
    hessians: Vec<Hessian>,
    waiting: Vec<Vec<f32>>,
}

impl SecondMoments<'_> {
    fn flush(&mut self, job: Job) -> Result<()> {
        for (hessian, rows) in self.hessians.iter_mut().zip(&mut self.waiting) {
            hessian.observe(job.cpu, &std::mem::take(rows))?;
        }
        Ok(())
    }
}

impl Watcher for SecondMoments<'_> {
    fn tensor(&self) -> &str {
        &self.layer.input
    }

    fn see(&mut self, job: Job, seen: &Seen) -> Result<()> {
        if self.runs.binary_search(&seen.run).is_err() {
            return Ok(());
        }
        let (inputs, count) = (self.layer.inputs(), self.rows_per_run);
        if let Kind::Convolution(window) = &self.layer.kind {
            let x = seen.tensor.as_floats().unwrap_or_default();
            sample_patches(x, seen.tensor.shape(), window, (count, seen.run), &mut self.waiting);
        } else {
            sample_rows(&seen.values, inputs, count, seen.run, &mut self.waiting[0]);
        }
        if self.waiting[0].len() >= BATCH_ROWS * inputs { self.flush(job) } else { Ok(()) }
    }
}
