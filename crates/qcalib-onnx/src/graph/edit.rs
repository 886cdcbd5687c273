//! Builds a graph and its subgraphs anew, node by node.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use super::names::Names;
use crate::element::Element;
use crate::error::Result;
use crate::proto::{GraphProto, NodeProto, TensorProto};
use crate::tensor::Tensor;

/// Adds nodes to the graph that is being built, and constants to the main graph.
pub(crate) struct Editor {
    names: Names,
    /// From the main graph inwards, to the one that gets the nodes.
    scopes: Vec<Scope>,
    constants: Vec<TensorProto>,
}

#[derive(Default)]
struct Scope {
    nodes: Vec<NodeProto>,
    /// Tensors that were made here for several readers, by what they are.
    made: HashMap<String, String>,
}

/// Takes a node, with its index in the graph's [`Index`](super::Index), and adds it or what stands
/// for it.
pub(crate) type Visitor<'a> = dyn FnMut(&mut Editor, usize, NodeProto) -> Result<()> + 'a;

/// Hands every node to `visit`, at any depth. A node's subgraphs have been rewritten by then.
pub(crate) fn rewrite(graph: &mut GraphProto, visit: &mut Visitor) -> Result<()> {
    let mut editor = Editor::of(graph);
    editor.visit_all(take(&mut graph.node), &mut 0, visit)?;
    editor.finish(graph);
    Ok(())
}

impl Editor {
    pub(crate) fn of(graph: &GraphProto) -> Self {
        Self { names: Names::of(graph), scopes: vec![Scope::default()], constants: Vec::new() }
    }

    fn visit_all(
        &mut self,
        nodes: Vec<NodeProto>,
        next: &mut usize,
        visit: &mut Visitor,
    ) -> Result<()> {
        for mut node in nodes {
            let index = *next;
            *next += 1;
            for body in node.subgraphs_mut() {
                self.scopes.push(Scope::default());
                self.visit_all(take(&mut body.node), next, visit)?;
                body.node = self.scopes.pop().unwrap_or_default().nodes;
            }
            visit(self, index, node)?;
        }
        Ok(())
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the main graph is a scope")
    }

    /// A name that nothing has yet: `wish`, if it is free.
    pub(crate) fn fresh(&mut self, wish: &str) -> String {
        self.names.fresh(wish)
    }

    pub(crate) fn push(&mut self, node: NodeProto) {
        self.scope().nodes.push(node);
    }

    /// Adds a node with one output, and returns that output's name.
    pub(crate) fn node(&mut self, operator: &str, inputs: &[&str], wish: &str) -> String {
        let output = self.fresh(wish);
        self.push(NodeProto::new(operator, inputs, &[&output]));
        output
    }

    /// Adds a `Cast` to `f32`.
    pub(crate) fn cast(&mut self, input: &str, wish: &str) -> String {
        let output = self.node("Cast", &[input], wish);
        self.last().set("to", i64::from(Element::F32.code()));
        output
    }

    /// Adds a `Reshape` to the shape that `like` has at run time, which may hold zeros.
    pub(crate) fn reshape_like(&mut self, input: &str, like: &str, wish: &str) -> String {
        let shape = self.node("Shape", &[like], &format!("{like}_shape"));
        let output = self.node("Reshape", &[input, &shape], wish);
        self.last().set("allowzero", 1_i64);
        output
    }

    /// The node that was added last.
    pub(crate) fn last(&mut self) -> &mut NodeProto {
        self.scope().nodes.last_mut().expect("a node was added")
    }

    /// Has the node that was added last stand for `old`: it gets that one's name and notes.
    pub(crate) fn name_last_after(&mut self, old: &NodeProto) {
        let new = self.last();
        new.name.clone_from(&old.name);
        new.doc_string.clone_from(&old.doc_string);
        new.metadata_props.clone_from(&old.metadata_props);
    }

    /// The tensor that `make` gives, unless this graph has one for the same `key` already.
    pub(crate) fn once(&mut self, key: String, make: impl FnOnce(&mut Self) -> String) -> String {
        if let Some(name) = self.recall(&key) {
            return name;
        }
        let name = make(self);
        self.remember(key, &name);
        name
    }

    pub(crate) fn recall(&mut self, key: &str) -> Option<String> {
        self.scope().made.get(key).cloned()
    }

    pub(crate) fn remember(&mut self, key: String, name: &str) {
        self.scope().made.insert(key, name.into());
    }

    /// Edits the main graph, whose tensors every subgraph can read. For nodes of constants.
    pub(crate) fn in_main<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.split_off(1);
        let result = edit(self);
        self.scopes.extend(inner);
        result
    }

    pub(crate) fn store(&mut self, mut tensor: TensorProto) -> String {
        let name = self.fresh(tensor.name());
        tensor.name = Some(name.clone());
        self.constants.push(tensor);
        name
    }

    pub(crate) fn constant(&mut self, wish: &str, tensor: &Tensor) -> String {
        self.store(tensor.to_proto(wish))
    }

    pub(crate) fn floats(&mut self, wish: &str, shape: &[usize], values: Vec<f32>) -> String {
        self.constant(wish, &Tensor::new(Element::F32, shape, values))
    }

    /// A stored list of `i64`, such as a shape. Equal lists are stored once.
    pub(crate) fn list(&mut self, values: &[i64]) -> String {
        let store = |editor: &mut Self| editor.constant("list", &Tensor::list(values));
        self.in_main(|editor| editor.once(format!("the list {values:?}"), store))
    }

    /// Gives the graph the nodes that were added, in place of its own. Stored tensors that only
    /// those read are dropped; nodes that the user left unread stay.
    pub(crate) fn finish(mut self, graph: &mut GraphProto) {
        graph.node = take(&mut self.scope().nodes);
        graph.initializer.append(&mut self.constants);
        drop_unread(graph);
    }
}

fn drop_unread(graph: &mut GraphProto) {
    graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut).for_each(drop_unread);
    let readers = graph.readers();
    let outputs: HashSet<_> = graph.output.iter().map(|output| output.name()).collect();
    let unread =
        graph.stored().filter(|name| !readers.contains_key(name) && !outputs.contains(name));
    let mut gone: HashSet<String> = unread.map(String::from).collect();
    let defined: HashSet<_> = graph.defined().collect();
    let described = graph.value_info.iter().map(|info| info.name());
    gone.extend(described.filter(|name| !defined.contains(name)).map(String::from));
    graph.forget(&gone);
}

/// Renames tensors wherever a node makes or reads them, and wherever a subgraph names them.
pub(crate) fn rename(nodes: &mut [NodeProto], names: &HashMap<String, String>) {
    for node in nodes {
        node.input.iter_mut().chain(&mut node.output).for_each(|name| replace(name, names));
        node.subgraphs_mut().for_each(|body| rename_in(body, names));
    }
}

/// Renames tensors in all of a graph, its inputs, outputs and stored tensors included.
pub(crate) fn rename_in(graph: &mut GraphProto, names: &HashMap<String, String>) {
    rename(&mut graph.node, names);
    let described = graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
    let sparse = graph.sparse_initializer.iter_mut().flat_map(|sparse| &mut sparse.values);
    let stored = graph.initializer.iter_mut().chain(sparse).flat_map(|tensor| &mut tensor.name);
    described.flat_map(|info| &mut info.name).chain(stored).for_each(|name| replace(name, names));
}

fn replace(name: &mut String, names: &HashMap<String, String>) {
    if let Some(new) = names.get(name) {
        name.clone_from(new);
    }
}
