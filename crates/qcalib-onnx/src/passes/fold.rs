//! Computes what depends on constants alone, and stores it as initializers.

use std::collections::{HashMap, HashSet};

use crate::element::Element;
use crate::error::Result;
use crate::graph::constant_value;
use crate::ops::{Machine, Operator, Threads, Value};
use crate::proto::{GraphProto, ModelProto, NodeProto, TensorProto};

/// Operators whose results are the same on every CPU, to the bit.
const EXACT: &str = "Abs Add And Cast CastLike Ceil Clip Concat ConstantOfShape Div Equal Expand \
    Flatten Floor Gather Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mod Mul Neg Not Or \
    Pad Range Reciprocal Relu Reshape Round Shape Sign Size Slice Split Sqrt Squeeze Sub Sum Tile \
    Transpose Trilu Unsqueeze Where Xor";
/// These may differ in their last bits, and are folded since normalized weights need them.
const CLOSE: &str = "Pow ReduceL2 ReduceMean ReduceSum ReduceSumSquare";
/// A result may always have this many elements, and else as many as its inputs.
const SMALL: usize = 1024;

/// Turns `Constant` nodes and nodes of constants into initializers, in subgraphs too, except those
/// that `keep` names. Initializers are no longer listed as inputs, and those that folding leaves
/// unused go. A graph's outputs stay the outputs of nodes.
pub(crate) fn fold_constants(
    model: &mut ModelProto,
    keep: &dyn Fn(&NodeProto) -> bool,
) -> Result<()> {
    model.ir_version = Some(model.ir_version().max(4));
    let graph = model.main_mut();
    graph.sort()?;
    let stored = graph.graphs().into_iter().flat_map(|graph| &graph.initializer).map(count);
    let in_nodes = graph.all_nodes().filter_map(constant_value).map(|value| count(&value));
    let most = stored.chain(in_nodes).fold(SMALL, usize::saturating_add);
    let mut folder = Folder { keep, threads: Threads::new(1), most, scopes: Vec::new() };
    folder.fold(graph);
    Ok(())
}

fn count(tensor: &TensorProto) -> usize {
    tensor.shape().map_or(0, |shape| shape.iter().product())
}

struct Folder<'a> {
    keep: &'a dyn Fn(&NodeProto) -> bool,
    threads: Threads,
    /// The elements that the whole model stores. No result is larger, however it is reached.
    most: usize,
    /// From the main graph inwards. `None` for a tensor that is not constant.
    scopes: Vec<HashMap<String, Option<TensorProto>>>,
}

impl Folder<'_> {
    fn fold(&mut self, graph: &mut GraphProto) {
        let stored: HashSet<_> = graph.stored().map(String::from).collect();
        graph.input.retain(|input| !stored.contains(input.name()));
        let results: HashSet<_> =
            graph.output.iter().map(|output| output.name().to_owned()).collect();
        let readers = graph.readers().into_iter();
        let last_reader: HashMap<_, _> =
            readers.map(|(name, list)| (name.to_owned(), list[list.len() - 1])).collect();
        let mut order =
            Vec::from_iter(graph.initializer.iter().map(|tensor| tensor.name().to_owned()));
        let mut scope: HashMap<_, _> =
            graph.defined().map(|name| (name.to_owned(), None)).collect();
        scope.extend(order.iter().cloned().zip(graph.initializer.drain(..).map(Some)));
        self.scopes.push(scope);

        let (depth, mut needed, mut gone) =
            (self.scopes.len() - 1, results.clone(), HashSet::new());
        for (index, mut node) in std::mem::take(&mut graph.node).into_iter().enumerate() {
            let reads = Vec::from_iter(node.reads().into_iter().map(String::from));
            node.subgraphs_mut().for_each(|subgraph| self.fold(subgraph));
            let is_free = !(self.keep)(&node) && !node.outputs().any(|name| results.contains(name));
            if let Some(values) = is_free.then(|| self.evaluate(&node)).flatten() {
                order.extend(values.iter().map(|value| value.name().to_owned()));
                self.scopes[depth]
                    .extend(values.into_iter().map(|value| (value.name().into(), Some(value))));
            } else {
                needed.extend(node.reads().into_iter().map(String::from));
                graph.node.push(node);
            }
            for name in reads
                .into_iter()
                .filter(|name| last_reader[name] == index && !needed.contains(name))
            {
                if self.scopes[depth].get_mut(&name).and_then(Option::take).is_some() {
                    gone.insert(name);
                }
            }
        }
        let mut scope = self.scopes.pop().unwrap_or_default();
        graph.initializer = order.iter().filter_map(|name| scope.remove(name)?).collect();
        graph.forget(&gone);
    }

    fn constant(&self, name: &str) -> Option<&TensorProto> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))?.as_ref()
    }

    /// The node's outputs, if they are constants that are worth storing.
    fn evaluate(&self, node: &NodeProto) -> Option<Vec<TensorProto>> {
        if node.is("Constant") {
            return constant_value(node).map(|value| vec![value]);
        }
        EXACT.split_whitespace().chain(CLOSE.split(' ')).find(|&operator| node.is(operator))?;
        let read: Option<HashMap<_, _>> =
            node.reads().into_iter().map(|name| Some((name, self.constant(name)?))).collect();
        let read = read?;
        if node.is("Identity") {
            let (source, name) = (*read.get(node.input_at(0)?)?, node.output_at(0)?);
            return Some(vec![TensorProto { name: Some(name.into()), ..source.clone() }]);
        }
        let most = read
            .values()
            .map(|tensor| count(tensor))
            .fold(0, usize::saturating_add)
            .clamp(SMALL, self.most);
        let inputs = node.input.iter().map(|name| match read.get(&**name) {
            Some(tensor) => tensor.to_tensor().ok().map(Value::from),
            None => Some(Value::Absent),
        });
        let (inputs, operator) =
            (inputs.collect::<Option<_>>()?, Operator::new(node.clone()).ok()?);
        let run = |machine: Machine| operator.run(inputs, machine);
        let outputs = self.threads.run((most as u64).saturating_mul(8), run).ok()?;
        let named = node.output.iter().zip(outputs).filter(|(name, _)| !name.is_empty());
        let stored = named.map(|(name, value)| {
            // Doubles are computed as f32, so only a cast from one to f32 is exact.
            let exact = |element| element != Element::F64;
            let tensor = value
                .into_tensor()
                .ok()
                .filter(|tensor| tensor.len() <= most && exact(tensor.element))?;
            let is_exact =
                read.values().all(|input| exact(input.element())) || tensor.element == Element::F32;
            is_exact.then(|| tensor.to_proto(name))
        });
        stored.collect()
    }
}
