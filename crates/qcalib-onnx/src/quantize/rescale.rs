//! Divides the channels of groups of tensors by factors, and multiplies their readers' weights.

use std::collections::{BTreeMap, HashMap};

use super::groups::{Divided, Traced};
use super::prepared::Prepared;
use crate::error::Result;
use crate::forms::Slot;
use crate::graph::{Index, Names, rename, rewrite};
use crate::model::Model;
use crate::proto::NodeProto;

/// A node's own copy of a constant.
struct Constant {
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// The constants that change.
struct Changes<'a> {
    index: Index<'a>,
    constants: BTreeMap<Slot, Constant>,
}

/// A model with the same outputs and sites. Tensors whose values change get new names.
pub(super) fn rescaled(
    prepared: &Prepared,
    groups: &[(&Traced, &[f32])],
    idle_inputs: &[String],
) -> Result<Prepared> {
    let _span = tracing::info_span!("rescale").entered();
    let mut changes = Changes { index: prepared.index(), constants: BTreeMap::new() };
    let (mut survey, mut names) =
        (prepared.survey.clone(), Names::of(prepared.model.proto().main()));
    let mut renamed = HashMap::new();
    // By the node that reads it: the constant that multiplies an input which nothing before can divide.
    let mut multiplied = HashMap::new();
    for &(Traced { group, divided }, factors) in groups {
        let inverses = Vec::from_iter(factors.iter().map(|factor| factor.recip()));
        for (&slot, &how) in divided {
            changes.constant(slot)?.scale_outputs(how, &inverses);
        }
        for &site in &group.readers {
            let (layer, groups) = (&prepared.layers[site], prepared.network.sites[site].groups);
            let weights = changes.constant(Slot { node: layer.node, input: layer.weight_slot })?;
            // The outputs lie along axis 0 or 1 of the weights, and the inputs along the other.
            weights.scale_inputs(1 - layer.output_axes.start, groups, factors);
        }
        for (tensor, &axis) in &group.tensors {
            if group.is_folded {
                let new = names.fresh(&format!("{tensor}_smoothed"));
                survey.copy(tensor, &new);
                renamed.insert(tensor.clone(), new);
                continue;
            }
            let later_axes = survey.shape(tensor).map_or(0, |shape| shape.len() - 1 - axis);
            let shape = [vec![group.channels], vec![1; later_axes]].concat();
            for &site in &group.readers {
                multiplied.insert(
                    prepared.layers[site].node,
                    Constant { shape: shape.clone(), values: inverses.clone() },
                );
            }
        }
    }

    let mut proto = prepared.model.proto().clone();
    let graph = proto.main_mut();
    rename(&mut graph.node, &renamed);
    rewrite(graph, &mut |editor, at, mut node: NodeProto| {
        for (input, name) in node.input.iter_mut().enumerate() {
            if let Some(Constant { shape, values }) =
                changes.constants.remove(&Slot { node: at, input })
            {
                *name = editor.floats(&format!("{name}_smoothed"), &shape, values);
            }
        }
        if let Some(Constant { shape, values }) = multiplied.remove(&at) {
            let input = node.input[0].clone();
            node.input[0] = editor.once(format!("{input} smoothed"), |editor| {
                let inverses = editor.floats(&format!("{input}_factors"), &shape, values);
                editor.node("Mul", &[&input, &inverses], &format!("{input}_smoothed"))
            });
            survey.copy(&input, &node.input[0]);
        }
        editor.push(node);
        Ok(())
    })?;

    let model = Model::new(proto, prepared.model.files().into());
    let mut rescaled =
        Prepared::new(model, prepared.kept.clone(), prepared.dialect, prepared.was_half)?;
    for (new, old) in rescaled.network.sites.iter_mut().zip(&prepared.network.sites) {
        // Sites keep what the plan knows them by. Renaming a tensor would rename a node that goes
        // by its output, and copying constants could change which weights are tied or untouchable.
        (new.name, new.untouchable, new.tie) = (old.name.clone(), old.untouchable.clone(), old.tie);
    }
    rescaled.describe(survey, idle_inputs);
    Ok(rescaled)
}

impl Changes<'_> {
    fn constant(&mut self, slot: Slot) -> Result<&mut Constant> {
        let name = &self.index.nodes[slot.node].input[slot.input];
        let tensor = self.index.stored[name.as_str()].to_tensor()?;
        let copy = || Constant {
            shape: tensor.shape().into(),
            values: tensor.as_floats().unwrap_or_default().into(),
        };
        Ok(self.constants.entry(slot).or_insert_with(copy))
    }
}

impl Constant {
    fn scale_outputs(&mut self, how: Divided, factors: &[f32]) {
        match how {
            Divided::Weights { axis } => scale(&mut self.values, &self.shape[axis + 1..], factors),
            Divided::List { later_axes } => {
                if let [value] = self.values[..] {
                    let earlier_axes = self.shape.len().saturating_sub(later_axes + 1);
                    self.shape =
                        [vec![1; earlier_axes], vec![factors.len()], vec![1; later_axes]].concat();
                    self.values = vec![value; factors.len()];
                }
                scale(&mut self.values, &[], factors);
            }
        }
    }

    /// Of weights with their input channels along `axis`. Each group reads channels of its own.
    fn scale_inputs(&mut self, axis: usize, groups: usize, factors: &[f32]) {
        let group_len = self.values.len() / groups;
        for (weights, factors) in
            self.values.chunks_mut(group_len).zip(factors.chunks(factors.len() / groups))
        {
            scale(weights, &self.shape[axis + 1..], factors);
        }
    }
}

/// Multiplies by a factor for each index of the axis that comes before the `later` extents.
fn scale(values: &mut [f32], later: &[usize], factors: &[f32]) {
    match later.iter().product() {
        1 => values.chunks_mut(factors.len()).for_each(|row| {
            row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }),
        inner => values.chunks_mut(inner).zip(factors.iter().cycle()).for_each(|(run, factor)| {
            run.iter_mut().for_each(|value| *value *= factor);
        }),
    }
}
