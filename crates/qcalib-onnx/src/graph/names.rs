//! New names that collide with none in a model.

use std::collections::HashMap;

use crate::proto::{GraphProto, NodeProto};

/// The names that are taken, each with the last suffix that was tried on it.
#[derive(Debug, Default)]
pub(crate) struct Names(HashMap<String, usize>);

impl Names {
    /// Takes the names of all tensors and nodes, in subgraphs too.
    pub(crate) fn of(graph: &GraphProto) -> Self {
        let names = graph.graphs().into_iter().flat_map(|graph| {
            let described = graph.output.iter().chain(&graph.value_info).map(|info| info.name());
            let read = graph.node.iter().flat_map(|node| &node.input).map(String::as_str);
            let nodes = graph.node.iter().map(NodeProto::name);
            graph.defined().chain(described).chain(read).chain(nodes)
        });
        Self(names.map(|name| (name.into(), 1)).collect())
    }

    /// `wish` if it is free, and else `wish_2`, `wish_3` and so on.
    pub(crate) fn fresh(&mut self, wish: &str) -> String {
        let mut name = wish.to_owned();
        while self.0.contains_key(&name) {
            let suffix = self.0.entry(wish.into()).or_default();
            *suffix += 1;
            name = format!("{wish}_{suffix}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
