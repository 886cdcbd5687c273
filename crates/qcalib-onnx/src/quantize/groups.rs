//! Finds the tensors whose channels can be scaled together without changing the model's outputs.

use std::collections::{BTreeMap, HashSet};

use qcalib_plan::{Group, Kind, Site};

use super::prepared::Prepared;
use super::tracer::{Tracer, stride_of};
use crate::forms::Slot;
use crate::graph::per_channel;
use crate::proto::NodeProto;

/// A group, and the constants that divide its tensors if it is folded.
#[derive(Clone, Debug)]
pub(super) struct Traced {
    pub(super) group: Group,
    pub(super) divided: BTreeMap<Slot, Divided>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Divided {
    /// The weights of a layer, along this axis.
    Weights { axis: usize },
    /// A value for each channel, or one for all, with this many axes after the channels'.
    List { later_axes: usize },
}

/// A tensor, with the axis of its channels.
type Member = (String, usize);

/// A group for the input of every site that can take factors. The model has been surveyed.
pub(super) fn trace(prepared: &Prepared) -> Vec<Traced> {
    let tracer = Tracer::new(prepared);
    let (mut groups, mut done) = (Vec::new(), HashSet::new());
    // A tensor that spoiled one group spoils all that reach it.
    let mut spoiled = HashSet::new();
    for (index, site) in prepared.network.sites.iter().enumerate() {
        let Some(axis) = tracer.reading_axis(site).filter(|_| !done.contains(&index)) else {
            continue;
        };
        let alone = Group {
            channels: site.inputs() / site.positions * site.groups,
            tensors: [(site.input.clone(), axis)].into(),
            shared: Vec::new(),
            readers: Vec::new(),
            is_folded: true,
        };
        let mut traced = Traced { group: alone.clone(), divided: BTreeMap::new() };
        if tracer.spread(&mut traced, &spoiled).is_none() {
            // The nodes before cannot take the factors up, so this input alone is divided, by a
            // `Mul` of its own.
            spoiled.extend(traced.group.tensors);
            let nodes = tracer.index.readers(&site.input).iter();
            let readers =
                nodes.filter_map(|&node| tracer.reader(node, &site.input, axis)).collect();
            traced = Traced {
                group: Group { readers, is_folded: false, ..alone },
                divided: BTreeMap::new(),
            };
        }
        traced.group.readers.sort_unstable();
        done.extend(traced.group.readers.iter().copied());
        groups.push(traced);
    }
    groups
}

/// How a node comes to divide its output's channels.
#[derive(Default)]
struct Division {
    /// Its constants that are divided.
    constants: Vec<(usize, Divided)>,
    /// Its inputs that must come divided.
    inputs: Vec<Member>,
}

impl Tracer<'_> {
    /// Adds all that must be scaled with the group's one tensor. `None` if something cannot be.
    fn spread(&self, traced: &mut Traced, spoiled: &HashSet<Member>) -> Option<()> {
        let Traced { group, divided } = traced;
        let mut waiting = Vec::from_iter(group.tensors.clone());
        let mut makers = Vec::new();
        while let Some(member) = waiting.pop() {
            let (name, axis) = (member.0.as_str(), member.1);
            let fits = self.shape(name)?.get(axis) == Some(&group.channels);
            if !fits || self.index.is_output(name) || spoiled.contains(&member) {
                return None;
            }
            let maker = *self.index.producers.get(name)?;
            let Division { constants, inputs: mut joined } = self.division(maker, axis, group)?;
            divided.extend(
                constants.into_iter().map(|(input, how)| (Slot { node: maker, input }, how)),
            );
            makers.push(maker);
            for &at in self.index.readers(name) {
                match self.reader(at, name, axis) {
                    Some(site) => group.readers.push(site),
                    None if self.index.nodes[at].is("Shape") => {}
                    None => joined.push(self.passed_on(self.index.nodes[at], name, axis)?),
                }
            }
            for (name, axis) in joined {
                match group.tensors.insert(name.clone(), axis) {
                    None => waiting.push((name, axis)),
                    Some(before) if before != axis => return None,
                    Some(_) => {}
                }
            }
        }
        // A product must get the factors from exactly one place.
        let is_sound = |&at: &usize| {
            let node = self.index.nodes[at];
            let is_divided = |&input: &usize| {
                group.tensors.contains_key(&node.input[input])
                    || divided.contains_key(&Slot { node: at, input })
            };
            !node.is("Mul") || (0..node.input.len()).filter(is_divided).count() == 1
        };
        makers.iter().all(is_sound).then_some(())
    }

    /// The node's output, if it is scaled as the node's input `name` is.
    fn passed_on(&self, node: &NodeProto, name: &str, axis: usize) -> Option<Member> {
        let output = node.output_at(0)?;
        let slot = node.input.iter().position(|input| input == name)?;
        let mut axes = 0..self.shape(output)?.len();
        Some((output.into(), axes.find(|&to| self.input_axis(node, slot, to) == Some(axis))?))
    }

    /// `None` if the node cannot divide the channels along this `axis` of its output.
    fn division(&self, at: usize, axis: usize, group: &Group) -> Option<Division> {
        let node = self.index.nodes[at];
        if node.outputs().count() != 1 || self.index.is_kept(node) {
            return None;
        }
        let rank = self.shape(node.output_at(0)?)?.len();
        let list = |slot: usize, rank: usize, axis: usize| {
            per_channel(&self.index.floats(node, slot)?, rank, axis, group.channels)?;
            Some((slot, Divided::List { later_axes: rank - 1 - axis }))
        };
        let lists = |slots: &[usize]| -> Option<Vec<_>> {
            let present = slots.iter().filter(|&&slot| node.input_at(slot).is_some());
            present.map(|&slot| list(slot, 1, 0)).collect()
        };
        let input = |slot: usize| {
            Some((node.input_at(slot)?.to_owned(), self.input_axis(node, slot, axis)?))
        };
        let in_constants = |constants| Some(Division { constants, inputs: Vec::new() });
        let in_inputs = |inputs| Some(Division { constants: Vec::new(), inputs });

        if let Some(&index) = self.site_at.get(&at) {
            let site = &self.prepared.network.sites[index];
            let has_channels =
                matches!(site.kind, Kind::Product | Kind::Convolution(_) | Kind::Transposed);
            let is_scalable = has_channels && site.owns_its_weights();
            let weights = Divided::Weights { axis: self.prepared.layers[index].output_axes.start };
            let constants = [vec![(1, weights)], lists(&[2])?].concat();
            return in_constants(constants)
                .filter(|_| is_scalable && channel_axis(site, rank) == axis);
        }
        match (node.standard_op(), self.index.constant_operand(node)) {
            ("LayerNormalization" | "RMSNormalization", _) if axis + 1 == rank => {
                in_constants(lists(&[1, 2])?)
            }
            ("BatchNormalization" | "InstanceNormalization", _) if axis == 1 => {
                in_constants(lists(&[1, 2])?)
            }
            ("Add" | "Sub", Some((slot, _))) => Some(Division {
                constants: vec![list(slot, rank, axis)?],
                inputs: vec![input(1 - slot)?],
            }),
            ("Add" | "Sub", None) => in_inputs(vec![input(0)?, input(1)?]),
            // A scalar stays one: runtimes recognise GELU and hard swish by theirs.
            ("Mul", Some((slot, values))) if values.len() == 1 => in_inputs(vec![input(1 - slot)?]),
            ("Mul", Some((slot, _))) if !group.tensors.contains_key(&node.input[1 - slot]) => {
                in_constants(vec![list(slot, rank, axis)?])
            }
            ("Mul", _) => in_inputs(vec![input(self.scalable_operand(node, group)?)?]),
            _ => in_inputs(vec![input(0)?]),
        }
    }

    /// Of a product of two tensors, as in a gate: the one that is scaled already, or else one that
    /// comes straight from a layer.
    fn scalable_operand(&self, node: &NodeProto, group: &Group) -> Option<usize> {
        let is_linear = |name: &String| {
            self.index.producers.get(&**name).is_some_and(|maker| {
                self.site_at.contains_key(maker)
                    || matches!(self.index.nodes[*maker].standard_op(), "Add" | "Relu")
            })
        };
        let member = node.input.iter().position(|name| group.tensors.contains_key(name));
        member.or(node.input.iter().position(is_linear))
    }

    /// The axis of an input whose channels, times positive factors, scale those along `axis` of the
    /// output by the same.
    fn input_axis(&self, node: &NodeProto, slot: usize, axis: usize) -> Option<usize> {
        let (from, to) = (self.shape(node.input_at(slot)?)?, self.shape(node.output_at(0)?)?);
        let pads_with_zeros = node.float("extrapolation_value").unwrap_or(0.0) == 0.0;
        let found = match (node.standard_op(), slot) {
            ("Add" | "Sub" | "Mul", _) | ("Div", 0) => (axis + from.len()).checked_sub(to.len())?,
            ("Relu" | "LeakyRelu" | "PRelu" | "Identity", 0) => axis,
            ("MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool", 0) if axis == 1 => {
                1
            }
            ("Resize", 0) if axis == 1 && pads_with_zeros => 1,
            ("ReduceMean", 0) => self.unreduced_axis(node, from.len(), axis)?,
            ("Transpose", 0) => match node.ints("perm") {
                Some(order) => usize::try_from(*order.get(axis)?).ok()?,
                None => from.len() - 1 - axis,
            },
            ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze", 0) => (0..from.len())
                .find(|&at| from[at] == to[axis] && stride_of(from, at) == stride_of(to, axis))?,
            _ => return None,
        };
        (from.get(found) == to.get(axis)).then_some(found)
    }

    /// The axis of a reduction's input that becomes this `axis` of its output, if it is not reduced.
    fn unreduced_axis(&self, node: &NodeProto, rank: usize, axis: usize) -> Option<usize> {
        let reduced = self.index.reduced_axes(node)?;
        let is_kept = |&at: &usize| {
            !reduced.is_empty()
                && reduced.iter().all(|other| other.rem_euclid(rank.max(1) as i64) != at as i64)
        };
        match node.int("keepdims") {
            Some(0) => (0..rank).filter(is_kept).nth(axis),
            _ => Some(axis).filter(is_kept),
        }
    }

    /// The site at a node, if it reads the tensor's channels along `axis`.
    fn reader(&self, node: usize, tensor: &str, axis: usize) -> Option<usize> {
        let index = *self.site_at.get(&node)?;
        let site = &self.prepared.network.sites[index];
        (site.input == tensor && self.reading_axis(site) == Some(axis)).then_some(index)
    }

    fn reading_axis(&self, site: &Site) -> Option<usize> {
        let is_scalable = (site.is_product() || site.is_convolution()) && site.owns_its_weights();
        let shape = self.shape(&site.input).filter(|_| is_scalable)?;
        let axis = channel_axis(site, shape.len());
        shape.get(axis).filter(|&&channels| channels > 1).map(|_| axis)
    }
}

/// The axis of the channels in a site's input or output of this rank.
fn channel_axis(site: &Site, rank: usize) -> usize {
    if site.is_product() { rank.saturating_sub(1) } else { 1 }
}
