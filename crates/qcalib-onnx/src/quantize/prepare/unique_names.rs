//! Gives the tensors of subgraphs names that no other tensor has. Sibling subgraphs may share names,
//! and exporters let them; but statistics and plans go by name.

use std::collections::{HashMap, HashSet};

use crate::graph::{Names, rename_in};
use crate::proto::{GraphProto, NodeProto};

pub(super) fn make_names_unique(graph: &mut GraphProto) {
    let mut taken = graph.defined().map(String::from).collect();
    let mut names = Names::of(graph);
    rename_within(graph, &mut taken, &mut names);
}

fn rename_within(graph: &mut GraphProto, taken: &mut HashSet<String>, names: &mut Names) {
    for body in graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut) {
        let repeated = body.defined().filter(|name| taken.contains(*name));
        let new: HashMap<_, _> =
            repeated.map(|name| (name.to_owned(), names.fresh(name))).collect();
        rename_in(body, &new);
        taken.extend(body.defined().map(String::from));
        rename_within(body, taken, names);
    }
}
