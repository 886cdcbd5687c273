//! Divides the channels of groups of tensors by factors, and multiplies their readers' weights.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use super::channels::{Divided, Group};
use super::edit::{Editor, rename};
use super::find;
use super::flow::Flow;
use super::network::Network;
use crate::element::Element;
use crate::error::Result;
use crate::model::Model;
use crate::proto::NodeProto;
use crate::tensor::Tensor;

impl Network {
    /// A network with the same outputs and layers. Tensors whose values change get new names.
    ///
    /// # Errors
    /// If a stored tensor is damaged.
    pub fn rescaled(&self, groups: &[(Group, Vec<f32>)]) -> Result<Self> {
        let _span = tracing::info_span!("rescale").entered();
        let (flow, mut proto) = (self.flow(), self.model.proto().clone());
        let (mut editor, mut nodes) = (Editor::of(proto.main()), take(&mut proto.main_mut().node));
        let (mut shapes, mut names) = (self.shapes.clone(), HashMap::new());
        let mut changed = Constants::new();
        let mut multiplies = HashMap::new();
        for (group, factors) in groups {
            let inverses: Vec<f32> = factors.iter().map(|factor| factor.recip()).collect();
            for (&place, &divided) in &group.divided {
                let (shape, values) = constant(&mut changed, &flow, place)?;
                match divided {
                    Divided::Weights(axis) => scale(values, &shape[axis + 1..], &inverses),
                    Divided::List(after) => {
                        if let [value] = values[..] {
                            let before = shape.len().saturating_sub(after + 1);
                            *shape =
                                [vec![1; before], vec![group.channels], vec![1; after]].concat();
                            *values = vec![value; group.channels];
                        }
                        scale(values, &[], &inverses);
                    }
                }
            }
            let readers = group.readers.iter().map(|&index| &self.layers[index]);
            let readers: Vec<_> =
                readers.filter_map(|layer| Some((layer.node()?, layer))).collect();
            for &(node, layer) in &readers {
                let (shape, values) = constant(&mut changed, &flow, (node, 1))?;
                let (after, slab) = (&shape[2 - layer.output_axis..], values.len() / layer.groups);
                let of_groups = factors.chunks(group.channels / layer.groups);
                values.chunks_mut(slab).zip(of_groups).for_each(|(w, own)| scale(w, after, own));
            }
            for (tensor, &axis) in &group.tensors {
                let new = editor.fresh(&format!("{tensor}_smoothed"));
                shapes.insert(new.clone(), self.shapes[tensor].clone());
                if group.is_folded {
                    names.insert(tensor.clone(), new);
                    continue;
                }
                let after = self.shapes[tensor].len() - 1 - axis;
                let shape = [vec![group.channels], vec![1; after]].concat();
                let list = editor.floats(&format!("{tensor}_factors"), &shape, inverses.clone());
                readers.iter().for_each(|&(node, _)| nodes[node].input[0].clone_from(&new));
                let multiply = NodeProto::new("Mul", &[tensor, &list], &[&new]);
                multiplies.insert(readers[0].0, multiply);
            }
        }
        for ((node, slot), (shape, values)) in changed {
            let wish = format!("{}_smoothed", nodes[node].input[slot]);
            nodes[node].input[slot] =
                editor.constant(&wish, &Tensor::new(Element::F32, &shape, values));
        }
        for (index, node) in nodes.into_iter().enumerate() {
            multiplies.remove(&index).into_iter().chain([node]).for_each(|node| editor.push(node));
        }
        let graph = proto.main_mut();
        graph.value_info.retain(|info| !names.contains_key(info.name()));
        editor.finish(graph);
        rename(&mut graph.node, &names);

        let mut layers = find::layers(graph, &self.kept)?;
        layers.iter_mut().zip(&self.layers).for_each(|(new, old)| new.name.clone_from(&old.name));
        let (model, kept) = (Model::new(proto, self.model.files().into()), self.kept.clone());
        Ok(Self { model, layers, shapes, kept, ..*self })
    }
}

type Constants = BTreeMap<(usize, usize), (Vec<usize>, Vec<f32>)>;

/// The shape and values of a node's own copy of a constant.
fn constant<'a>(
    changed: &'a mut Constants,
    flow: &Flow,
    (node, slot): (usize, usize),
) -> Result<&'a mut (Vec<usize>, Vec<f32>)> {
    let tensor = flow.stored[flow.nodes[node].input[slot].as_str()].to_tensor()?;
    let copy = || (tensor.shape().to_vec(), tensor.as_floats().unwrap_or_default().to_vec());
    Ok(changed.entry((node, slot)).or_insert_with(copy))
}

/// Multiplies by a factor for each index of the axis that comes before the extents `after`.
fn scale(values: &mut [f32], after: &[usize], factors: &[f32]) {
    match after.iter().product() {
        1 => values.chunks_mut(factors.len()).for_each(|row| {
            row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }),
        inner => values.chunks_mut(inner).zip(factors.iter().cycle()).for_each(|(run, factor)| {
            run.iter_mut().for_each(|value| *value *= factor);
        }),
    }
}
