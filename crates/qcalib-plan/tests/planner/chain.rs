//! A subject that is a chain of matrix products, with a plain simulation of each form.

use std::sync::atomic::{AtomicUsize, Ordering};

use qcalib::{Axis, Cpu};
use qcalib_plan::fidelity::{Closeness, Lens, View};
use qcalib_plan::{
    Floats, Form, Input, Kind, Network, Outcome, Plan, Processor, Request, Result, Runnable,
    Runtime, Seen, Site, Split, Subject, Target, Technique, Traffic, Watcher,
};
use testkit::Rng;

/// Weights of [inputs, outputs], and what is done to each output after them.
pub(crate) struct Layer {
    pub(crate) weights: Vec<f32>,
    pub(crate) outputs: usize,
    pub(crate) activation: fn(f32) -> f32,
}

impl Layer {
    /// One that keeps its input's variance.
    pub(crate) fn random(seed: u64, inputs: usize, outputs: usize) -> Self {
        let weights =
            Rng::new(seed).vec(inputs * outputs, |rng| rng.gaussian() / (inputs as f32).sqrt());
        Self { weights, outputs, activation: |x| x }
    }

    /// With each input's weights multiplied by its gain.
    pub(crate) fn with_gains(mut self, gain: impl Fn(usize) -> f32) -> Self {
        self.weights
            .iter_mut()
            .enumerate()
            .for_each(|(at, weight)| *weight *= gain(at / self.outputs));
        self
    }
}

pub(crate) struct Chain {
    pub(crate) network: Network,
    activations: Vec<fn(f32) -> f32>,
    feeds: Vec<Vec<f32>>,
    /// The runs that were watched, and the number of plans that were run.
    pub(crate) watched: std::sync::Mutex<Vec<usize>>,
    pub(crate) plans_run: AtomicUsize,
}

/// `runs` feeds of `rows` rows, whose values are `draw(rng, row, channel)`.
pub(crate) fn feeds(
    runs: usize,
    [rows, width]: [usize; 2],
    draw: impl Fn(&mut Rng, usize, usize) -> f32,
) -> Vec<Vec<f32>> {
    let feed = |run: usize| {
        let mut rng = Rng::new(1000 + run as u64);
        (0..rows * width).map(|at| draw(&mut rng, at / width, at % width)).collect()
    };
    (0..runs).map(feed).collect()
}

pub(crate) fn gaussian(rng: &mut Rng, _: usize, _: usize) -> f32 {
    rng.gaussian()
}

/// For ONNX Runtime on any CPU, with no search and none of these techniques.
pub(crate) fn without(techniques: &[Technique]) -> Request {
    Request {
        without: techniques.into(),
        ..Request::new(Target::new(Runtime::OnnxRuntime, Processor::Any))
    }
}

/// With that technique alone.
pub(crate) fn only(techniques: &[Technique]) -> Request {
    without(&Vec::from_iter(
        Technique::ALL
            .map(|(other, _)| other)
            .into_iter()
            .filter(|other| !techniques.contains(other)),
    ))
}

impl Chain {
    pub(crate) fn new(layers: Vec<Layer>, feeds: Vec<Vec<f32>>) -> Self {
        let rows = feeds[0].len() * layers[0].outputs / layers[0].weights.len();
        let site = |(index, layer): (usize, &Layer)| {
            let inputs = layer.weights.len() / layer.outputs;
            Site {
                name: format!("layer {index}"),
                operator: "MatMul".into(),
                kind: Kind::Product,
                untouchable: None,
                input: index.to_string(),
                weights: Floats::new(layer.weights.clone()),
                axis: Axis::new(inputs, layer.outputs, 1).unwrap(),
                positions: 1,
                groups: 1,
                bias: Vec::new(),
                takes_bias: true,
                tie: None,
                traffic: Some(Traffic {
                    visits: 1.0,
                    read: (rows * inputs) as f64,
                    written: (rows * layer.outputs) as f64,
                }),
                unknown_range: None,
            }
        };
        let sites = layers.iter().enumerate().map(site).collect();
        let smallest_output = rows * layers[layers.len() - 1].outputs;
        Self {
            network: Network { sites, smallest_output, ..Network::default() },
            activations: layers.iter().map(|layer| layer.activation).collect(),
            feeds,
            watched: Default::default(),
            plans_run: AtomicUsize::new(0),
        }
    }

    /// Plans on all feeds.
    pub(crate) fn plan(&mut self, request: &Request) -> Outcome {
        self.plan_on(request, &Split::of_feeds(self.feeds.len()))
    }

    pub(crate) fn plan_on(&mut self, request: &Request, split: &Split) -> Outcome {
        qcalib_plan::plan(self, request, split, &()).unwrap()
    }

    /// In dB, on these runs.
    pub(crate) fn fidelity(&self, plan: &Plan, runs: impl IntoIterator<Item = usize>) -> f64 {
        Closeness::total(&self.run(plan, &Vec::from_iter(runs)).unwrap()).fidelity()
    }

    /// Of a request's plan, on the held-out runs.
    pub(crate) fn reaches(&mut self, request: &Request) -> f64 {
        let plan = self.plan(request).plan;
        self.fidelity(&plan, Split::of_feeds(self.feeds.len()).held_out)
    }

    /// The input of each site, and then the output.
    fn tensors(&self, forms: &[Form], run: usize) -> Vec<Vec<f32>> {
        let mut tensors = vec![self.feeds[run].clone()];
        for ((site, form), activation) in
            self.network.sites.iter().zip(forms).zip(&self.activations)
        {
            let x = &tensors[tensors.len() - 1];
            let y = match &form.codes {
                None => product(x, &site.weights, &[], site.outputs()),
                Some(codes) => {
                    let x = rounded(
                        &codes.transform.rows(Cpu::detect(), x).unwrap(),
                        form,
                        site.inputs(),
                    );
                    product(&x, &codes.rounded.restore(), &codes.bias_shift, site.outputs())
                }
            };
            tensors.push(y.into_iter().map(activation).collect());
        }
        tensors
    }

    fn in_float(&self, run: usize) -> Vec<Vec<f32>> {
        self.tensors(&vec![Form::default(); self.activations.len()], run)
    }
}

fn product(x: &[f32], weights: &[f32], bias: &[f32], outputs: usize) -> Vec<f32> {
    let mut y = Vec::new();
    for row in x.chunks(weights.len() / outputs) {
        let mut sums = bias.to_vec();
        sums.resize(outputs, 0.0);
        for (input, &value) in row.iter().enumerate() {
            let weights = &weights[input * outputs..];
            for output in 0..outputs {
                sums[output] += value * weights[output];
            }
        }
        y.extend(sums);
    }
    y
}

fn rounded(x: &[f32], form: &Form, width: usize) -> Vec<f32> {
    let on_grid = |x: f32, step: f32, zero: f32| {
        ((x / step).round_ties_even() + zero).clamp(0.0, 255.0) * step - zero * step
    };
    let of_row = |row: &[f32]| -> Vec<f32> {
        let (step, zero) = match form.input {
            Input::Float => return row.into(),
            Input::Fixed => (form.scale.step, form.scale.zero_point as f32),
            Input::PerRow => {
                let zero = f32::from(form.row_zero_point);
                let steps =
                    row.iter().map(|&x| if x < 0.0 { -x / zero } else { x / (255.0 - zero) });
                (steps.filter(|step| step.is_finite()).fold(1e-30, f32::max), zero)
            }
        };
        row.iter().map(|&x| on_grid(x, step, zero)).collect()
    };
    x.chunks(width).flat_map(of_row).collect()
}

impl Subject for Chain {
    fn network(&self) -> &Network {
        &self.network
    }

    fn observe(&self, _: &str, runs: &[usize], mut watchers: Vec<&mut dyn Watcher>) -> Result<()> {
        self.watched.lock().unwrap().extend(runs);
        for &run in runs {
            let tensors = self.in_float(run);
            for watcher in &mut watchers {
                for name in watcher.tensors().to_vec() {
                    let index: usize = name.parse().unwrap();
                    let (values, width) = (&tensors[index], self.network.sites[index].inputs());
                    let whole = View { shape: &[values.len() / width, width], values };
                    watcher.see(Cpu::detect(), Seen { run, whole, rows: values })?;
                }
            }
        }
        Ok(())
    }
}

impl Runnable for Chain {
    fn run(&self, plan: &Plan, runs: &[usize]) -> Result<Vec<Closeness>> {
        self.plans_run.fetch_add(1, Ordering::Relaxed);
        let compare = |&run: &usize| {
            let (wanted, got) =
                (self.in_float(run).pop().unwrap(), self.tensors(&plan.forms, run).pop().unwrap());
            let view = |values| View { shape: &[], values };
            Closeness(vec![Lens::default().compare(Cpu::detect(), view(&wanted), view(&got))])
        };
        Ok(runs.iter().map(compare).collect())
    }
}
