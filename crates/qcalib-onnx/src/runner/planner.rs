//! Turns a graph into a plan. Nodes of constants alone are computed here, once.

use std::collections::{HashMap, HashSet};

use super::plan::{Action, Block, Plan, Source, Step};
use crate::error::{Error, Result, describe};
use crate::graph::constant_value;
use crate::ops::{Machine, Operator, Value};
use crate::port::Port;
use crate::proto::{GraphProto, NodeProto, TensorProto};

/// Packing saves each run some time, for a second copy of the weights. A large
/// model needs the memory more.
const MOST_PACKED_BYTES: u64 = 1 << 30;

/// The graph's nodes are in order, and its outputs are the wanted tensors.
pub(super) fn plan(graph: &GraphProto, inputs: &[Port], machine: Machine) -> Result<Plan> {
    let mut planner = Planner { scopes: Vec::new(), slots: 0, packed: 0, machine };
    let inputs = Vec::from_iter(inputs.iter().map(|port| port.name.as_str()));
    let main = planner.block(graph, &inputs)?;
    Ok(Plan { main, slots: planner.slots })
}

enum Binding<'a> {
    /// Converted when it is first read, so that no two forms of all weights are held at once.
    Stored(&'a TensorProto),
    Ready(Source),
}

struct Planner<'a> {
    /// From the main graph inwards.
    scopes: Vec<HashMap<&'a str, Binding<'a>>>,
    slots: usize,
    /// The bytes of weights that have been packed.
    packed: u64,
    /// It holds the constants that were computed.
    machine: Machine<'a>,
}

impl<'a> Planner<'a> {
    fn block(&mut self, graph: &'a GraphProto, inputs: &[&'a str]) -> Result<Block> {
        let (first, is_main) = (self.slots, self.scopes.is_empty());
        let stored =
            graph.initializer.iter().map(|tensor| (tensor.name(), Binding::Stored(tensor)));
        self.scopes.push(stored.collect());
        let inputs = inputs.iter().map(|name| self.new_slot(name)).collect();
        let (readers, producers) = (graph.readers(), graph.producers());
        let mut sparse = graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values);
        if let Some(nodes) = sparse.find_map(|values| readers.get(values.name())) {
            return Err(Error::unsupported(&graph.node[nodes[0]], "sparse weights"));
        }
        let results: HashSet<_> = graph.output.iter().map(|output| output.name()).collect();
        // Each wanted tensor is handed over as soon as the nodes before this index have run.
        let mut wanted = vec![Vec::new(); graph.node.len() + 1];
        for (index, output) in graph.output.iter().enumerate().filter(|_| is_main) {
            wanted[producers.get(output.name()).map_or(0, |node| node + 1)].push(index);
        }
        let mut steps = Vec::new();
        for (index, wanted) in wanted.into_iter().enumerate() {
            for output in wanted {
                let source = self.source(graph.output[output].name())?;
                steps.push(Step::new(Action::Emit(output), vec![source], Vec::new()));
            }
            let Some(node) = graph.node.get(index) else { break };
            steps.extend(self.step(node).map_err(|error| error.at(node))?);
            for name in node.reads() {
                if readers[name].last() == Some(&index) && !results.contains(name) {
                    self.scope().remove(name);
                }
            }
        }
        let outputs =
            graph.output.iter().filter(|_| !is_main).map(|output| self.source(output.name()));
        let outputs = outputs.collect::<Result<_>>()?;
        self.scopes.pop();
        Ok(Block::new(first, inputs, steps, outputs))
    }

    /// `None` if the node's outputs are constants.
    fn step(&mut self, node: &'a NodeProto) -> Result<Option<Step>> {
        if node.is("Constant") {
            let value = constant_value(node).ok_or_else(|| Error::unsupported(node, "its form"))?;
            let tensor = value.to_tensor().map_err(|error| unreadable(node, &value, error))?;
            self.bind(node, vec![tensor.into()]);
            return Ok(None);
        }
        let mut inputs = Vec::new();
        for name in &node.input {
            inputs.push(self.source(name).map_err(|error| match self.binding(name) {
                Some(Binding::Stored(tensor)) => unreadable(node, tensor, error),
                _ => error,
            })?);
        }
        let action = match node.standard_op() {
            "If" => self.control(node, &["then_branch", "else_branch"])?,
            "Loop" | "Scan" => self.control(node, &["body"])?,
            _ => {
                let mut operator = Box::new(Operator::new(node.clone())?);
                let constants: Option<Vec<_>> = inputs.iter().map(known).collect();
                // A node that fails here may be in a branch that is never taken.
                let folded = constants.map(|all| operator.run(all, self.machine));
                if let Some(Ok(values)) = folded {
                    self.machine.held += values.iter().map(Value::byte_len).sum::<u64>();
                    self.bind(node, values);
                    return Ok(None);
                }
                self.pack(&mut operator, &mut inputs);
                Action::Compute(operator)
            }
        };
        let outputs =
            node.output.iter().map(|name| (!name.is_empty()).then(|| self.new_slot(name)));
        Ok(Some(Step::new(action, inputs, outputs.collect())))
    }

    fn pack(&mut self, operator: &mut Operator, inputs: &mut [Source]) {
        if self.packed >= MOST_PACKED_BYTES {
            return;
        }
        let constants = inputs.iter().map(|source| known(source).unwrap_or_default());
        for &index in operator.pack(constants.collect(), self.machine) {
            let weights = std::mem::replace(&mut inputs[index], Source::Constant(Value::Absent));
            self.packed += known(&weights).unwrap_or_default().byte_len();
        }
    }

    fn control(&mut self, node: &'a NodeProto, names: &[&str]) -> Result<Action> {
        let blocks = names.iter().map(|name| {
            let missing = || Error::Invalid(format!("{} has no {name}", describe(node)));
            let graph = node.subgraph(name).ok_or_else(missing)?;
            let stored: HashSet<_> = graph.stored().collect();
            let inputs = graph.input.iter().map(|input| input.name());
            self.block(graph, &Vec::from_iter(inputs.filter(|name| !stored.contains(name))))
        });
        let (blocks, mut bare) = (blocks.collect::<Result<_>>()?, node.clone());
        bare.attribute.retain(|attribute| attribute.g.is_none());
        Ok(Action::Control(bare.into(), blocks))
    }

    fn scope(&mut self) -> &mut HashMap<&'a str, Binding<'a>> {
        self.scopes.last_mut().expect("a block is being planned")
    }

    fn binding(&mut self, name: &str) -> Option<&mut Binding<'a>> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.get_mut(name))
    }

    fn source(&mut self, name: &str) -> Result<Source> {
        if name.is_empty() {
            return Ok(Source::Constant(Value::Absent));
        }
        let missing = || Error::Invalid(format!("nothing makes the tensor {name}"));
        let binding = self.binding(name).ok_or_else(missing)?;
        let source = match binding {
            Binding::Ready(source) => source.clone(),
            Binding::Stored(tensor) => Source::Constant(tensor.to_tensor()?.into()),
        };
        *binding = Binding::Ready(source.clone());
        Ok(source)
    }

    fn new_slot(&mut self, name: &'a str) -> usize {
        let slot = self.slots;
        self.slots += 1;
        self.scope().insert(name, Binding::Ready(Source::Slot(slot)));
        slot
    }

    fn bind(&mut self, node: &'a NodeProto, values: Vec<Value>) {
        let bindings = values.into_iter().map(|value| Binding::Ready(Source::Constant(value)));
        self.scope().extend(node.output.iter().map(String::as_str).zip(bindings));
    }
}

fn known(source: &Source) -> Option<Value> {
    if let Source::Constant(value) = source { Some(value.clone()) } else { None }
}

/// A tensor of a type that another runner may have is not a damaged one.
fn unreadable(node: &NodeProto, tensor: &TensorProto, error: Error) -> Error {
    let element = tensor.element();
    if element.is_float() || element.is_integer() {
        error
    } else {
        Error::unsupported(node, error.to_string())
    }
}
