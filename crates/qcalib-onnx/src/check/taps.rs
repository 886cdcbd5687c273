//! Leads tensors out of `If`, `Loop` and `Scan`, from where no runner can give them.
//!
//! Each becomes a flat stream in the main graph that holds all of its visits in a run, one after
//! another: one stream of shapes, each after its rank, and if asked one of values.

use std::collections::HashSet;
use std::mem::take;

use crate::element::Element;
use crate::graph::Names;
use crate::model::Model;
use crate::proto::{GraphProto, NodeProto, ValueInfoProto};
use crate::tensor::Tensor;

/// A model with streams for some nested tensors.
pub(crate) struct Taps {
    pub(crate) model: Model,
    /// A tensor's stream of values follows that of its shapes.
    streams: Vec<Stream>,
}

struct Stream {
    tensor: String,
    /// `I64` for shapes, and `F32` for values.
    element: Element,
    /// In the graph that it has been led to so far.
    name: String,
}

impl Taps {
    /// For the shapes of `f32` tensors. Those inside other operators get no stream.
    pub(crate) fn of_shapes(model: &Model, nested: &[&str]) -> Self {
        Self::new(model, nested, false)
    }

    /// For their values too.
    pub(crate) fn of_values(model: &Model, nested: &[&str]) -> Self {
        Self::new(model, nested, true)
    }

    fn new(model: &Model, nested: &[&str], has_values: bool) -> Self {
        if nested.is_empty() {
            return Self { model: model.clone(), streams: Vec::new() };
        }
        let mut proto = model.proto().clone();
        let graph = proto.main_mut();
        let mut names = Names::of(graph);
        let mut store = |wish: &str, tensor: Tensor| {
            let name = names.fresh(wish);
            graph.initializer.push(tensor.to_proto(&name));
            name
        };
        let mut tapper = Tapper {
            flat: store("flat", Tensor::list(&[-1])),
            no_shapes: store("no_shapes", Tensor::list(&[])),
            no_values: store("no_values", Tensor::new(Element::F32, &[0], Vec::<f32>::new())),
            wanted: nested.iter().copied().collect(),
            names,
            has_values,
        };
        let streams = tapper.lead_out(graph);
        Self { model: Model::new(proto, model.files().into()), streams }
    }

    /// The tensors to ask a session for.
    pub(crate) fn streams(&self) -> impl Iterator<Item = &str> {
        self.streams.iter().map(|stream| &*stream.name)
    }

    /// Each tensor's shape in each visit, from what a run gave for [`Self::streams`].
    pub(crate) fn shapes<'a>(&'a self, given: &[Tensor]) -> Vec<(&'a str, Vec<Vec<usize>>)> {
        let of_shapes =
            self.streams.iter().zip(given).filter(|(stream, _)| stream.element == Element::I64);
        let parse = |(stream, tensor): (&'a Stream, &Tensor)| {
            let numbers = tensor.to_integers().unwrap_or_default();
            let (mut numbers, mut shapes) =
                (numbers.iter().map(|&number| number as usize), Vec::new());
            while let Some(rank) = numbers.next() {
                shapes.push(numbers.by_ref().take(rank).collect());
            }
            (&*stream.tensor, shapes)
        };
        of_shapes.map(parse).collect()
    }

    /// Each tensor in each visit. The taps are of values.
    pub(crate) fn visits<'a>(&'a self, given: &[Tensor]) -> Vec<(&'a str, Vec<Tensor>)> {
        let split = |((name, shapes), values): ((&'a str, Vec<Vec<usize>>), &Tensor)| {
            let mut values = values.as_floats().unwrap_or_default().iter().copied();
            let visit = |shape: Vec<usize>| {
                let values = Vec::from_iter(values.by_ref().take(shape.iter().product()));
                Tensor::new(Element::F32, &shape, values)
            };
            (name, shapes.into_iter().map(visit).collect())
        };
        self.shapes(given).into_iter().zip(given.iter().skip(1).step_by(2)).map(split).collect()
    }
}

struct Tapper<'a> {
    wanted: HashSet<&'a str>,
    has_values: bool,
    names: Names,
    /// Constants of the main graph.
    flat: String,
    no_shapes: String,
    no_values: String,
}

impl Tapper<'_> {
    /// The streams of all wanted tensors inside this graph's nodes, as tensors of this graph.
    fn lead_out(&mut self, graph: &mut GraphProto) -> Vec<Stream> {
        let mut streams = Vec::new();
        for mut node in take(&mut graph.node) {
            let mut after = Vec::new();
            match node.standard_op() {
                "If" => streams.extend(self.out_of_branches(&mut node)),
                "Loop" => streams.extend(self.out_of_loop(&mut node)),
                "Scan" => streams.extend(self.out_of_scan(&mut node, &mut after)),
                _ => {}
            }
            graph.node.push(node);
            graph.node.append(&mut after);
        }
        streams
    }

    /// The streams of one visit of a body.
    fn of_body(&mut self, body: &mut GraphProto) -> Vec<Stream> {
        let own = Vec::from_iter(
            body.defined().filter(|name| self.wanted.contains(name)).map(String::from),
        );
        let mut streams = self.lead_out(body);
        for tensor in own {
            let shape = self.node(&mut body.node, "Shape", &[&tensor]);
            let rank = self.node(&mut body.node, "Shape", &[&shape]);
            let name = self.node(&mut body.node, "Concat", &[&rank, &shape]);
            streams.push(Stream { tensor: tensor.clone(), element: Element::I64, name });
            if self.has_values {
                let name = self.node(&mut body.node, "Reshape", &[&tensor, &self.flat.clone()]);
                streams.push(Stream { tensor, element: Element::F32, name });
            }
        }
        streams
    }

    /// The branch that is not a tensor's own gives an empty stream for it.
    fn out_of_branches(&mut self, node: &mut NodeProto) -> Vec<Stream> {
        let mut streams = Vec::new();
        for (branch, body) in node.subgraphs_mut().enumerate() {
            streams.extend(self.of_body(body).into_iter().map(|stream| (branch, stream)));
        }
        for (branch, body) in node.subgraphs_mut().enumerate() {
            for (own_branch, stream) in &streams {
                let name = match branch == *own_branch {
                    true => stream.name.clone(),
                    false => self.node(&mut body.node, "Identity", &[&self.empty(stream)]),
                };
                body.output.push(stream.port(&name));
            }
        }
        let outside = |(_, stream): (usize, Stream)| {
            let name = self.names.fresh("stream");
            node.output.push(name.clone());
            Stream { name, ..stream }
        };
        streams.into_iter().map(outside).collect()
    }

    /// Each stream is one more state, which grows in every turn.
    fn out_of_loop(&mut self, node: &mut NodeProto) -> Vec<Stream> {
        let mut streams =
            node.subgraphs_mut().next().map(|body| self.of_body(body)).unwrap_or_default();
        for stream in &mut streams {
            node.input.resize(node.input.len().max(2), String::new());
            let states = node.input.len() - 2;
            if let Some(body) = node.subgraphs_mut().next() {
                let so_far = self.names.fresh("stream");
                let longer = self.node(&mut body.node, "Concat", &[&so_far, &stream.name]);
                body.input.push(stream.port(&so_far));
                body.output.insert((1 + states).min(body.output.len()), stream.port(&longer));
            }
            stream.name = self.names.fresh("stream");
            node.input.push(self.empty(stream));
            node.output.resize(node.output.len().max(states), String::new());
            node.output.insert(states, stream.name.clone());
        }
        streams
    }

    /// Each stream is one more scan output, since all turns have the same shapes.
    fn out_of_scan(&mut self, node: &mut NodeProto, after: &mut Vec<NodeProto>) -> Vec<Stream> {
        let Some(body) = node.subgraphs_mut().next() else { return Vec::new() };
        let (outputs, mut streams) = (body.output.len(), self.of_body(body));
        body.output.extend(streams.iter().map(|stream| stream.port(&stream.name)));
        node.output.resize(outputs, String::new());
        for stream in &mut streams {
            let stacked = self.names.fresh("stream");
            stream.name = self.node(after, "Reshape", &[&stacked, &self.flat.clone()]);
            node.output.push(stacked);
            let lists =
                node.attribute.iter_mut().filter(|list| list.name().starts_with("scan_output_"));
            lists.for_each(|list| list.ints.push(0));
        }
        streams
    }

    fn empty(&self, stream: &Stream) -> String {
        if stream.element == Element::I64 { self.no_shapes.clone() } else { self.no_values.clone() }
    }

    fn node(&mut self, nodes: &mut Vec<NodeProto>, operator: &str, inputs: &[&str]) -> String {
        let output = self.names.fresh("stream");
        let node = NodeProto::new(operator, inputs, &[&output]);
        nodes.push(if operator == "Concat" { node.with("axis", 0_i64) } else { node });
        output
    }
}

impl Stream {
    fn port(&self, name: &str) -> ValueInfoProto {
        ValueInfoProto::tensor(name, self.element.code(), None)
    }
}
