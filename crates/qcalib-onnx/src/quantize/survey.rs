//! The shapes and sizes of a model's float tensors, from a few runs.

use std::collections::HashMap;

use qcalib_plan::Result;

use crate::check::{Runs, Taps};
use crate::element::Element;
use crate::graph::Elements;
use crate::model::Model;

/// The runs that sizes are a mean of, where feeds may differ in them.
const RUNS: usize = 4;
/// The most that are made to reach every branch.
const MOST_RUNS: usize = 32;

/// By the tensor's name. It lacks those that no run computed.
#[derive(Clone, Debug, Default)]
pub(super) struct Survey(HashMap<String, Size>);

#[derive(Clone, Debug, Default)]
pub(super) struct Size {
    /// The first that it had.
    pub(super) shape: Vec<usize>,
    /// How often a run computes it.
    pub(super) visits: f64,
    /// Its values in all visits of a run.
    pub(super) values: f64,
}

impl Survey {
    /// It goes on until all tensors that are `sought` have been seen, if a few runs show them.
    pub(super) fn take(model: &Model, runs: &Runs, sought: &[&str]) -> Result<Self> {
        let _span = tracing::info_span!("survey").entered();
        let elements = Elements::of(model.proto().main());
        let is_float = |name: &&str| elements.get(name) == Some(Element::F32);
        let maps = model.maps();
        let is_tensor = |name: &&str| !maps.contains(name);
        let inputs = model.inputs().iter().map(|port| &*port.name);
        let nested =
            Vec::from_iter(model.nested_tensors().chain(body_inputs(model)).filter(is_float));
        let in_main = Vec::from_iter(inputs.chain(model.tensors()).filter(is_tensor));
        let taps = Taps::of_shapes(model, &nested);
        let wanted = Vec::from_iter(in_main.iter().copied().chain(taps.streams()));
        let session = runs.session(&taps.model, &wanted)?;

        let (mut survey, mut made) = (Self::default(), 0);
        let least = if runs.differ_in_shape() || !nested.is_empty() { RUNS } else { 1 };
        while made < runs.len().min(MOST_RUNS)
            && (made < least || sought.iter().any(|name| survey.get(name).is_none()))
        {
            let mut streams = vec![None; wanted.len() - in_main.len()];
            let outcome =
                session.run_each(&runs.feed(made)?.inputs, |at, tensor| match in_main.get(at) {
                    Some(name) if tensor.element() == Element::F32 => {
                        survey.see(name, tensor.shape())
                    }
                    Some(_) => {}
                    None => streams[at - in_main.len()] = Some(tensor),
                });
            runs.blame(made, model, outcome)?;
            for (name, shapes) in taps.shapes(&Vec::from_iter(streams.into_iter().flatten())) {
                shapes.iter().for_each(|shape| survey.see(name, shape));
            }
            made += 1;
        }
        for size in survey.0.values_mut() {
            size.visits /= made as f64;
            size.values /= made as f64;
        }
        Ok(survey)
    }

    fn see(&mut self, name: &str, shape: &[usize]) {
        let size = self
            .0
            .entry(name.into())
            .or_insert_with(|| Size { shape: shape.into(), ..Size::default() });
        // The largest has the fewest extents of 1, which hide what happens to their axes.
        let values: usize = shape.iter().product();
        if values > size.shape.iter().product() {
            size.shape = shape.into();
        }
        size.visits += 1.0;
        size.values += values as f64;
    }

    pub(super) fn get(&self, name: &str) -> Option<&Size> {
        self.0.get(name)
    }

    pub(super) fn shape(&self, name: &str) -> Option<&[usize]> {
        self.get(name).map(|size| &size.shape[..])
    }

    /// In one run, or 0 if it is not known.
    pub(super) fn values(&self, name: &str) -> f64 {
        self.get(name).map_or(0.0, |size| size.values)
    }

    /// Says that a new tensor has another's shape.
    pub(super) fn copy(&mut self, from: &str, to: &str) {
        self.0.extend(self.get(from).cloned().map(|size| (to.into(), size)));
    }
}

fn body_inputs(model: &Model) -> impl Iterator<Item = &str> {
    let bodies = model.proto().main().graphs().into_iter().skip(1);
    bodies.flat_map(|body| &body.input).map(|input| input.name())
}
