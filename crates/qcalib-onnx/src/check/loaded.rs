//! A model that is ready to be judged, and takes the float model's choices.

use std::collections::HashSet;

use qcalib_plan::{Context, Result};

use super::padding::Padding;
use super::runs::{Runs, in_plan};
use crate::element::Element;
use crate::graph::{Elements, Names};
use crate::model::Model;
use crate::passes::flattened;
use crate::proto::{ModelProto, ValueInfoProto};
use crate::runner::Session;
use crate::tensor::Tensor;

/// What the float model gave in one run.
pub(crate) struct Recorded {
    pub(super) run: usize,
    pub(super) measured: Vec<Tensor>,
    pub(super) choices: Vec<Tensor>,
    pub(super) padding: Padding,
}

impl Recorded {
    pub(super) fn bytes(&self) -> usize {
        self.measured.iter().chain(&self.choices).map(Tensor::byte_len).sum()
    }
}

/// A model that is given the float model's choices.
pub(crate) struct Loaded<'a> {
    runs: &'a Runs<'a>,
    model: Model,
    session: Session,
    /// The float model's choices that this model makes too, by their index.
    choices: Vec<usize>,
    /// For each tensor that was asked for, whether the model has it.
    has: Vec<bool>,
}

impl<'a> Loaded<'a> {
    /// The model takes the `given` tensors after its own inputs, and then those `choices` that it has.
    pub(super) fn new(
        runs: &'a Runs<'a>,
        model: &Model,
        choices: &[String],
        given: &[String],
        wanted: &[String],
    ) -> Result<Self> {
        let mut proto = flat_proto(runs, model)?;
        let graph = proto.main_mut();
        let computed: HashSet<_> = graph.node.iter().flat_map(|node| node.outputs()).collect();
        let own_choices =
            Vec::from_iter((0..choices.len()).filter(|&at| computed.contains(&*choices[at])));
        let defined: HashSet<_> = graph.defined().collect();
        let has = Vec::from_iter(wanted.iter().map(|name| defined.contains(&**name)));

        let elements = Elements::of(graph);
        let of_choices = own_choices
            .iter()
            .map(|&at| (&choices[at], elements.get(&choices[at]).unwrap_or(Element::I64)));
        let taken = Vec::from_iter(given.iter().map(|name| (name, Element::F32)).chain(of_choices));
        let (mut names, is_taken) =
            (Names::of(graph), HashSet::<&String>::from_iter(taken.iter().map(|(name, _)| *name)));
        // A tensor that is taken becomes an input. Its node writes to a fresh name that none reads.
        let outputs = graph.node.iter_mut().flat_map(|node| &mut node.output);
        outputs
            .filter(|name| is_taken.contains(&**name))
            .for_each(|name| *name = names.fresh(name));
        graph.value_info.retain(|info| !is_taken.contains(&info.name().to_owned()));
        graph.input.extend(
            taken.iter().map(|(name, element)| ValueInfoProto::tensor(name, element.code(), None)),
        );

        let model = Model::new(proto, model.files().into());
        let present =
            Vec::from_iter(wanted.iter().zip(&has).filter(|(_, has)| **has).map(|(name, _)| name));
        Ok(Self {
            session: runs.session(&model, &present)?,
            runs,
            model,
            choices: own_choices,
            has,
        })
    }

    /// The wanted tensors. Those that the model lacks are undefined.
    pub(crate) fn run(&self, recorded: &Recorded, given: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut inputs = self.runs.inputs_for(&self.model, &self.runs.feed(recorded.run)?);
        inputs.extend(
            given.into_iter().chain(self.choices.iter().map(|&at| recorded.choices[at].clone())),
        );
        let mut tensors =
            self.runs.blame(recorded.run, &self.model, self.session.run(&inputs))?.into_iter();
        let next =
            |&has: &bool| has.then(|| tensors.next()).flatten().unwrap_or_else(Tensor::undefined);
        Ok(self.has.iter().map(next).collect())
    }
}

pub(super) fn flat_proto(runs: &Runs, model: &Model) -> Result<ModelProto> {
    in_plan(flattened(model.proto())).at(|| runs.name_of(model))
}
