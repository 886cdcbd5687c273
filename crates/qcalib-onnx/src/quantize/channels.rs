//! Finds the tensors whose channels can be scaled together without changing the model's outputs.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::flow::{Flow, per_channel};
use super::layer::{Kind, Layer};
use super::network::Network;
use crate::proto::NodeProto;

/// Tensors whose channels share one list of factors.
#[derive(Clone, Debug)]
pub struct Group {
    /// How many factors.
    pub channels: usize,
    /// Each tensor, with the axis of its channels.
    pub tensors: BTreeMap<String, usize>,
    /// The layers that read them, in order. Their weights take the factors up.
    pub readers: Vec<usize>,
    /// Whether the nodes before can divide by the factors. If not, that takes a `Mul`.
    pub is_folded: bool,
    /// The node and input of each constant that is divided, and the axis of its channels.
    pub(super) divided: BTreeMap<(usize, usize), Divided>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Divided {
    /// The weights of a layer, along this axis.
    Weights(usize),
    /// A value for each channel, or one for all, with this many axes after the channels'.
    List(usize),
}

impl Network {
    /// A group for the input of every layer that can take factors. Needs the shapes.
    pub fn groups(&self) -> Vec<Group> {
        let tracer = Tracer { network: self, flow: self.flow(), layers: self.layers_by_node() };
        let (mut groups, mut done) = (Vec::new(), HashSet::new());
        // A tensor that spoiled one group spoils all that reach it.
        let mut spoiled = HashSet::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let Some(axis) = tracer.reading_axis(layer).filter(|_| !done.contains(&index)) else {
                continue;
            };
            let alone = Group {
                channels: self.shapes[&layer.input][axis],
                tensors: [(layer.input.clone(), axis)].into(),
                readers: Vec::new(),
                is_folded: true,
                divided: BTreeMap::new(),
            };
            let mut group = alone.clone();
            if tracer.spread(&mut group, &spoiled).is_none() {
                spoiled.extend(group.tensors);
                let nodes = tracer.flow.readers(&layer.input).iter();
                let readers = nodes.filter_map(|&node| tracer.reader(node, &layer.input, axis));
                group = Group { readers: readers.collect(), is_folded: false, ..alone };
            }
            group.readers.sort_unstable();
            done.extend(group.readers.iter().copied());
            groups.push(group);
        }
        groups
    }
}

struct Tracer<'a> {
    network: &'a Network,
    flow: Flow<'a>,
    layers: HashMap<usize, usize>,
}

impl Tracer<'_> {
    /// Adds all that must be scaled with the group's one tensor. `None` if something cannot be.
    fn spread(&self, group: &mut Group, spoiled: &HashSet<(String, usize)>) -> Option<()> {
        let mut waiting: Vec<_> = group.tensors.clone().into_iter().collect();
        let mut gates = Vec::new();
        while let Some(member) = waiting.pop() {
            let (name, axis) = (member.0.as_str(), member.1);
            let fits = self.shape(name)?.get(axis) == Some(&group.channels);
            (fits && !self.flow.is_output(name) && !spoiled.contains(&member)).then_some(())?;
            let maker = *self.flow.producers.get(name)?;
            let mut joined = self.divide_in(maker, axis, group)?;
            gates.push(maker);
            for &index in self.flow.readers(name) {
                let node = &self.flow.nodes[index];
                if let Some(layer) = self.reader(index, name, axis) {
                    group.readers.push(layer);
                } else if !node.is("Shape") {
                    let output = node.output_at(0)?;
                    let slot = node.input.iter().position(|input| input == name)?;
                    let maps_here = |&to: &usize| self.input_axis(node, slot, to) == Some(axis);
                    joined.push((output.into(), (0..self.shape(output)?.len()).find(maps_here)?));
                }
            }
            for (name, axis) in joined {
                match group.tensors.insert(name.clone(), axis) {
                    None => waiting.push((name, axis)),
                    Some(before) => (before == axis).then_some(())?,
                }
            }
        }
        // A product must get the factors from exactly one place.
        let is_sound = |&index: &usize| {
            let node = &self.flow.nodes[index];
            let takes = |slot: &usize| {
                group.tensors.contains_key(&node.input[*slot])
                    || group.divided.contains_key(&(index, *slot))
            };
            !node.is("Mul") || (0..node.input.len()).filter(takes).count() == 1
        };
        gates.iter().all(is_sound).then_some(())
    }

    /// Has a node divide its output's channels. Returns the inputs that must be divided for that.
    fn divide_in(&self, at: usize, axis: usize, group: &mut Group) -> Option<Vec<(String, usize)>> {
        let node = &self.flow.nodes[at];
        let rank = self.shape(node.output_at(0)?)?.len();
        (node.outputs().count() == 1 && !self.flow.is_kept(node)).then_some(())?;
        let (channels, last) = (group.channels, rank - 1 - axis);
        let list = |slot: usize, rank: usize, axis: usize| {
            per_channel(&self.flow.floats(node, slot)?, rank, axis, channels)?;
            Some(((at, slot), Divided::List(rank - 1 - axis)))
        };
        let lists = |slots: std::ops::Range<usize>| -> Option<Vec<_>> {
            let present = slots.filter(|&slot| node.input_at(slot).is_some());
            present.map(|slot| list(slot, 1, 0)).collect()
        };
        let passed =
            |slot: usize| Some((node.input_at(slot)?.into(), self.input_axis(node, slot, axis)?));
        let constant = self.flow.constant_operand(node);
        let (divided, inputs) = match (node.standard_op(), constant) {
            _ if self.layers.contains_key(&at) => {
                let layer = &self.network.layers[self.layers[&at]];
                let is_plain = matches!(layer.kind, Kind::Transposed) || is_scalable(layer);
                (is_plain && layer.tie.is_none() && layer.channel_axis(rank) == axis)
                    .then_some(())?;
                (
                    [vec![((at, 1), Divided::Weights(layer.output_axis))], lists(2..3)?].concat(),
                    vec![],
                )
            }
            ("LayerNormalization" | "RMSNormalization", _) if last == 0 => (lists(1..3)?, vec![]),
            ("BatchNormalization" | "InstanceNormalization", _) if axis == 1 => {
                (lists(1..3)?, vec![])
            }
            ("Add" | "Sub", Some((slot, _))) => {
                (vec![list(slot, rank, axis)?], vec![passed(1 - slot)?])
            }
            ("Add" | "Sub", None) => (vec![], vec![passed(0)?, passed(1)?]),
            // A scalar stays one: runtimes recognise GELU and hard swish by theirs.
            ("Mul", Some((slot, values))) if values.len() == 1 => (vec![], vec![passed(1 - slot)?]),
            ("Mul", Some((slot, _))) if !group.tensors.contains_key(&node.input[1 - slot]) => {
                (vec![list(slot, rank, axis)?], vec![])
            }
            ("Mul", _) => {
                let is_member = |slot: &usize| group.tensors.contains_key(&node.input[*slot]);
                let is_linear = |slot: &usize| {
                    let maker = self.flow.producers.get(node.input[*slot].as_str());
                    maker.is_some_and(|maker| {
                        self.layers.contains_key(maker)
                            || matches!(self.flow.nodes[*maker].standard_op(), "Add" | "Relu")
                    })
                };
                (vec![], vec![passed((0..2).find(is_member).or((0..2).find(is_linear))?)?])
            }
            _ => (vec![], vec![passed(0)?]),
        };
        group.divided.extend(divided);
        Some(inputs)
    }

    /// The axis of an input whose channels, times positive factors, scale those along `axis` of the
    /// output by the same.
    fn input_axis(&self, node: &NodeProto, slot: usize, axis: usize) -> Option<usize> {
        let (from, to) = (self.shape(node.input_at(slot)?)?, self.shape(node.output_at(0)?)?);
        let found = match (node.standard_op(), slot) {
            ("Add" | "Sub" | "Mul", _) | ("Div", 0) => (axis + from.len()).checked_sub(to.len())?,
            ("Relu" | "LeakyRelu" | "PRelu" | "Identity", 0) => axis,
            ("MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool", 0) if axis == 1 => {
                1
            }
            ("Resize", 0)
                if axis == 1 && node.float("extrapolation_value").unwrap_or(0.0) == 0.0 =>
            {
                1
            }
            // Every axis up to the channels' is as long as before, so none of them was averaged.
            ("ReduceMean", 0)
                if axis == 1 && from.get(..2) == to.get(..2) && to[2..].iter().all(|&n| n == 1) =>
            {
                1
            }
            ("Transpose", 0) => match node.ints("perm") {
                Some(order) => usize::try_from(*order.get(axis)?).ok()?,
                None => from.len() - 1 - axis,
            },
            ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze", 0) => {
                let inner = |shape: &[usize], at: usize| shape[at + 1..].iter().product::<usize>();
                (0..from.len())
                    .find(|&at| from[at] == to[axis] && inner(from, at) == inner(to, axis))?
            }
            _ => return None,
        };
        (from.get(found) == to.get(axis)).then_some(found)
    }

    /// The layer at a node, if it reads the tensor's channels along `axis`.
    fn reader(&self, node: usize, tensor: &str, axis: usize) -> Option<usize> {
        let index = *self.layers.get(&node)?;
        let layer = &self.network.layers[index];
        (layer.input == tensor && self.reading_axis(layer) == Some(axis)).then_some(index)
    }

    fn reading_axis(&self, layer: &Layer) -> Option<usize> {
        let shape =
            self.shape(&layer.input).filter(|_| is_scalable(layer) && layer.tie.is_none())?;
        let axis = layer.channel_axis(shape.len());
        shape.get(axis).filter(|&&channels| channels > 1).map(|_| axis)
    }

    fn shape(&self, tensor: &str) -> Option<&[usize]> {
        self.network.shapes.get(tensor).map(Vec::as_slice)
    }
}

fn is_scalable(layer: &Layer) -> bool {
    layer.untouchable.is_none() && matches!(layer.kind, Kind::Product | Kind::Convolution(_))
}
