//! Models that show the effect of one layer, and compute only what depends on it.

use std::collections::{BTreeSet, HashSet};

use super::network::Network;
use super::plan::{LayerPlan, Plan};
use crate::element::Element;
use crate::error::Result;
use crate::model::Model;
use crate::proto::ValueInfoProto;

impl Network {
    /// The float tensors that do not depend on a layer, and from which all that do can be computed.
    pub fn frontier(&self, layer: usize) -> Vec<String> {
        let Some(first) = self.layers[layer].node() else { return Vec::new() };
        let flow = self.flow();
        let mut changed: HashSet<&str> = HashSet::new();
        let mut needed = Vec::new();
        for (index, node) in flow.nodes.iter().enumerate().skip(first) {
            let reads = node.reads();
            if index == first || reads.iter().any(|name| changed.contains(name)) {
                needed.extend(reads.into_iter().filter(|name| !changed.contains(name)));
                changed.extend(node.outputs());
            }
        }
        let outputs = self.model.outputs().iter().map(|port| port.name.as_str());
        needed.extend(outputs.filter(|name| !changed.contains(name)));
        let (mut frontier, mut seen) = (BTreeSet::new(), HashSet::new());
        while let Some(name) = needed.pop() {
            match flow.producers.get(name).filter(|_| seen.insert(name)) {
                Some(_) if self.shapes.contains_key(name) => drop(frontier.insert(name.to_owned())),
                // Shapes and masks are computed again.
                Some(&maker) => needed.extend(flow.nodes[maker].reads()),
                None => {}
            }
        }
        frontier.into_iter().collect()
    }

    /// The model with only this layer as the plan has it. It takes the layer's `frontier` after the
    /// model's own inputs.
    ///
    /// # Errors
    /// Those of [`write`](Self::write).
    pub fn alone(&self, layer: usize, plan: &Plan, frontier: &[String]) -> Result<Model> {
        let mut layers = vec![LayerPlan::default(); plan.layers.len()];
        layers[layer] = plan.layers[layer].clone();
        let mut proto = self.rewritten(&Plan { layers, scales: plan.scales.clone() })?;
        let mut names = crate::graph::Names::of(proto.main());
        let (graph, given) = (proto.main_mut(), HashSet::<&String>::from_iter(frontier));
        let made = graph.node.iter_mut().flat_map(|node| &mut node.output);
        made.filter(|name| given.contains(&**name)).for_each(|name| *name = names.fresh(name));
        graph.value_info.clear();
        let port = |name: &String| ValueInfoProto::tensor(name, Element::F32.code(), None);
        graph.input.extend(frontier.iter().map(port));
        graph.prune();
        Ok(Model::new(proto, self.model.files().into()))
    }
}
