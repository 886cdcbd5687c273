//! Replaces each call of one of the model's own functions with the function's nodes.

use std::collections::HashMap;

use crate::error::{Error, Result, describe, ensure};
use crate::graph::Names;
use crate::proto::{FunctionProto, GraphProto, ModelProto, NodeProto};

pub(crate) const DEFAULT_NESTING: usize = 32;
/// Passes recurse once for each level.
const MOST_NESTING: usize = 100;
/// Functions that each call the next twice would fill any memory.
const MOST_NODES: usize = 1 << 19;

/// A copy without functions, and with its nodes in order.
#[cfg(feature = "builtin")]
pub(crate) fn flattened(model: &ModelProto) -> Result<ModelProto> {
    let mut flat = model.clone();
    inline_functions(&mut flat)?;
    flat.main_mut().sort()?;
    Ok(flat)
}

/// Leaves the model without functions.
pub(super) fn inline_functions(model: &mut ModelProto) -> Result<()> {
    inline_within(model, DEFAULT_NESTING)
}

/// Also refuses subgraphs and calls that are nested more than `nesting` deep.
pub(crate) fn inline_within(model: &mut ModelProto, nesting: usize) -> Result<()> {
    let functions = std::mem::take(&mut model.functions);
    for set in functions.iter().flat_map(|function| &function.opset_import) {
        let mut known = model.opset_import.iter();
        if !known.any(|own| own.domain() == set.domain() || own.is_standard() && set.is_standard())
        {
            model.opset_import.push(set.clone());
        }
    }
    let graph = model.main_mut();
    let mut inliner = Inliner {
        functions: functions.iter().map(|f| ([f.domain(), f.name(), f.overload()], f)).collect(),
        names: if functions.is_empty() { Names::default() } else { Names::of(graph) },
        nesting: nesting.min(MOST_NESTING),
        added: 0,
    };
    graph.node = inliner.expand(std::mem::take(&mut graph.node), 0)?;
    Ok(())
}

struct Inliner<'a> {
    functions: HashMap<[&'a str; 3], &'a FunctionProto>,
    names: Names,
    nesting: usize,
    added: usize,
}

impl Inliner<'_> {
    fn expand(&mut self, nodes: Vec<NodeProto>, depth: usize) -> Result<Vec<NodeProto>> {
        let mut expanded = Vec::with_capacity(nodes.len());
        for mut node in nodes {
            let function =
                self.functions.get(&[node.domain(), node.op_type(), node.overload()]).copied();
            if depth >= self.nesting && (function.is_some() || node.subgraphs().next().is_some()) {
                let (node, limit) = (describe(&node), self.nesting);
                return Err(Error::Limit(format!(
                    "{node} is nested past the limit of {limit} levels (--max-nesting)"
                )));
            }
            if let Some(function) = function {
                let body = self.body(&node, function)?;
                expanded.extend(self.expand(body, depth + 1)?);
                continue;
            }
            for graph in node.subgraphs_mut() {
                graph.node = self.expand(std::mem::take(&mut graph.node), depth + 1)?;
            }
            expanded.push(node);
        }
        Ok(expanded)
    }

    /// The function's nodes, with the call's tensors and attributes in place of its own.
    fn body(&mut self, call: &NodeProto, function: &FunctionProto) -> Result<Vec<NodeProto>> {
        let fits =
            call.input.len() <= function.input.len() && call.output.len() <= function.output.len();
        ensure!(fits, "{} has more inputs or outputs than its function", describe(call));
        let given = call.input.iter().cloned().chain(std::iter::repeat(String::new()));
        let mut renamed: HashMap<_, _> = function.input.iter().cloned().zip(given).collect();
        let mut copies = Vec::new();
        for (inner, outer) in
            function.output.iter().zip(&call.output).filter(|(_, outer)| !outer.is_empty())
        {
            match renamed.get(inner) {
                Some(source) => copies.push(NodeProto::new("Identity", &[source], &[outer])),
                None => drop(renamed.insert(inner.clone(), outer.clone())),
            }
        }
        let mut body = GraphProto { node: function.node.clone(), ..GraphProto::default() };
        Instance { call, function, renamed, names: &mut self.names }.adapt(&mut body);
        self.added += 1 + body.all_nodes().count();
        if self.added > MOST_NODES {
            return Err(Error::Limit(format!(
                "its functions expand past the limit of {MOST_NODES} nodes"
            )));
        }
        body.node.extend(copies);
        Ok(body.node)
    }
}

/// One call of a function.
struct Instance<'a> {
    call: &'a NodeProto,
    function: &'a FunctionProto,
    renamed: HashMap<String, String>,
    names: &'a mut Names,
}

impl Instance<'_> {
    fn fresh(&mut self, name: &str) -> String {
        self.names.fresh(&format!("{}/{name}", self.call.label()))
    }

    fn rename(&mut self, name: &mut String) {
        if !name.is_empty() {
            *name = self.renamed.get(name).cloned().unwrap_or_else(|| {
                let fresh = self.fresh(name);
                self.renamed.insert(name.clone(), fresh.clone());
                fresh
            });
        }
    }

    fn adapt(&mut self, graph: &mut GraphProto) {
        let described =
            graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
        let sparse = graph.sparse_initializer.iter_mut().flat_map(|sparse| &mut sparse.values);
        let stored = graph.initializer.iter_mut().chain(sparse).flat_map(|tensor| &mut tensor.name);
        described.flat_map(|info| &mut info.name).chain(stored).for_each(|name| self.rename(name));
        for node in &mut graph.node {
            node.input.iter_mut().chain(&mut node.output).for_each(|name| self.rename(name));
            node.name =
                node.name.take().filter(|name| !name.is_empty()).map(|name| self.fresh(&name));
            node.subgraphs_mut().for_each(|subgraph| self.adapt(subgraph));
            node.attribute.retain_mut(|attribute| {
                let outer = attribute.ref_attr_name();
                if outer.is_empty() {
                    return true;
                }
                let mut known = self.call.attribute.iter().chain(&self.function.attribute_proto);
                let Some(mut value) = known.find(|given| given.name() == outer).cloned() else {
                    return false;
                };
                value.name = attribute.name.take();
                *attribute = value;
                true
            });
        }
    }
}
