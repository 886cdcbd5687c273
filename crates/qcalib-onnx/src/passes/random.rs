//! Makes random nodes give the same draws in every run, in either runner.
//!
//! Otherwise a model differs from itself, and nothing can be measured against it. Each such node is
//! spelt out as arithmetic on a hash of the node's name or seed, the element's index, and the steps
//! of the loops around it. A quantized form keeps the names, and so the draws.

use std::collections::HashSet;
use std::f32::consts::TAU;

use super::opset::raise_opset;
use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::Result;
use crate::graph::{Elements, Names, constant_value, output_element};
use crate::proto::{GraphProto, ModelProto, NodeProto};
use crate::tensor::Tensor;

/// The first with every operator and attribute that is used here.
const OPSET: i64 = 14;
/// The hash works modulo this prime, so that a product of two residues fits in `INT64`.
const PRIME: i64 = (1 << 31) - 1;
/// Each squares and adds a constant, which doubles the hash's degree as a polynomial of the index.
const ROUNDS: usize = 3;
/// The attribute in which a node is told the counters of the loops around it.
const STEPS: &str = "loop steps";

/// The model's functions are inlined.
pub(crate) fn fix_random_draws(model: &mut ModelProto) -> Result<()> {
    let switched_off = false_constants(model.main());
    let is_random = |node: &NodeProto| match node.standard_op() {
        "RandomNormal" | "RandomNormalLike" | "RandomUniform" | "RandomUniformLike" => true,
        "Bernoulli" | "Multinomial" => true,
        "Dropout" => node.input_at(2).is_some_and(|training| !switched_off.contains(training)),
        _ => false,
    };
    if !model.main().all_nodes().any(is_random) {
        return Ok(());
    }
    raise_opset(model, OPSET)?;
    let graph = model.main_mut();
    tell_steps(graph, &[], &is_random);
    let elements = Elements::of(graph);
    rewrite_nodes(graph, &mut Names::of(graph), &mut |node, out| {
        if !is_random(&node) {
            out.keep(node);
            return Ok(());
        }
        let element = output_element(&node, 0, |index| elements.get(node.input_at(index)?));
        let results = Draws::new(&node, out).spell_out(element.unwrap_or(Element::F32));
        out.name_outputs(&results, &node);
        Ok(())
    })
}

/// The tensors that are stored as a lone `false`, as a `Dropout`'s training mode mostly is.
fn false_constants(graph: &GraphProto) -> HashSet<String> {
    let stored = graph.graphs().into_iter().flat_map(|graph| &graph.initializer);
    let stored = stored.filter(|tensor| tensor.element() == Element::Bool).cloned();
    let constants = stored.chain(graph.all_nodes().filter_map(constant_value));
    constants
        .filter(|tensor| tensor.element() == Element::Bool)
        .filter(|tensor| tensor.bytes().is_ok_and(|bytes| *bytes == [0]))
        .map(|tensor| tensor.name().into())
        .collect()
}

fn tell_steps(graph: &mut GraphProto, steps: &[&str], is_random: &dyn Fn(&NodeProto) -> bool) {
    for node in &mut graph.node {
        if is_random(node) {
            node.set(STEPS, steps);
        }
        let is_loop = node.is("Loop");
        for body in node.subgraphs_mut() {
            let counter = body.input.first().filter(|_| is_loop).map(|step| step.name().to_owned());
            tell_steps(body, &[steps, counter.as_deref().as_slice()].concat(), is_random);
        }
    }
}

/// Writes the nodes that stand for one random node.
struct Draws<'a, 'b> {
    node: &'a NodeProto,
    out: &'a mut Rewrite<'b>,
    /// Of SplitMix64, which gives the hash its constants.
    state: u64,
}

impl<'a, 'b> Draws<'a, 'b> {
    fn new(node: &'a NodeProto, out: &'a mut Rewrite<'b>) -> Self {
        // FNV-1a, since the standard library's hashes may change with its version.
        let name_hash = node.label().bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let seed = node.attribute("seed").map(|seed| seed.i.unwrap_or(seed.f().to_bits().into()));
        Self { node, out, state: seed.map_or(name_hash, |seed| seed as u64) }
    }

    /// The node's outputs, of which the first has the type `element`.
    fn spell_out(&mut self, element: Element) -> Vec<String> {
        let (node, x) = (self.node, self.node.input_at(0).unwrap_or_default());
        let shape = match node.op_type() {
            "RandomNormal" | "RandomUniform" => {
                self.out.list("shape", node.ints("shape").unwrap_or_default())
            }
            _ => self.out.apply("Shape", &[x]),
        };
        let drawn = match node.op_type() {
            "RandomNormal" | "RandomNormalLike" => {
                let (mean, scale) = (node.float("mean"), node.float("scale"));
                let standard = self.normal(&shape);
                self.affine(&standard, scale.unwrap_or(1.0), mean.unwrap_or(0.0))
            }
            "RandomUniform" | "RandomUniformLike" => {
                let (low, high) = (node.float("low").unwrap_or(0.0), node.float("high"));
                let unit = self.uniform(&shape);
                self.affine(&unit, high.unwrap_or(1.0) - low, low)
            }
            "Bernoulli" => {
                let (unit, chance) = (self.uniform(&shape), self.out.cast(x, Element::F32));
                self.out.apply("Less", &[&unit, &chance])
            }
            "Multinomial" => self.multinomial(x, &shape),
            _ => return self.dropout(x, &shape, element),
        };
        vec![self.out.cast(&drawn, element)]
    }

    /// Floats strictly between 0 and 1. Each call gives others.
    fn uniform(&mut self, shape: &str) -> String {
        let one = Tensor::list(&[1]).to_proto("");
        let ones =
            self.out.add(NodeProto::new("ConstantOfShape", &[shape], &[]).with("value", one));
        let (flat, first_axis) = (self.out.list("shape", &[-1]), self.integer(0));
        let ones = self.out.apply("Reshape", &[&ones, &flat]);
        let index = self.out.apply("CumSum", &[&ones, &first_axis]);

        let mut hash = self.scramble(&index);
        for step in self.node.attribute(STEPS).iter().flat_map(|steps| &steps.strings) {
            let step = self.scramble(&String::from_utf8_lossy(step));
            let sum = self.out.apply("Add", &[&hash, &step]);
            hash = self.scramble(&sum);
        }
        // The top 23 bits, to which f32 can still add a half.
        let low_bits = self.integer(1 << 8);
        let whole = self.out.apply("Div", &[&hash, &low_bits]);
        let whole = self.out.cast(&whole, Element::F32);
        let unit = self.affine(&whole, f32::EPSILON, f32::EPSILON / 2.0);
        self.out.add(NodeProto::new("Reshape", &[&unit, shape], &[]).with("allowzero", 1))
    }

    /// Hashes integers under 2³² to residues.
    fn scramble(&mut self, x: &str) -> String {
        let factor = self.next_residue();
        let mut hash = self.multiply_add(x, &factor);
        for _ in 0..ROUNDS {
            hash = self.multiply_add(&hash, &hash);
        }
        hash
    }

    /// `a` × `b` plus a new constant, modulo the prime.
    fn multiply_add(&mut self, a: &str, b: &str) -> String {
        let (offset, prime) = (self.next_residue(), self.integer(PRIME));
        let product = self.out.apply("Mul", &[a, b]);
        let sum = self.out.apply("Add", &[&product, &offset]);
        self.out.apply("Mod", &[&sum, &prime])
    }

    /// A constant from 1 to the prime less 1.
    fn next_residue(&mut self) -> String {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        self.integer(1 + (mixed >> 1) as i64 % (PRIME - 1))
    }

    /// By the Box–Muller transform.
    fn normal(&mut self, shape: &str) -> String {
        let [first, second] = [self.uniform(shape), self.uniform(shape)];
        let logarithm = self.out.apply("Log", &[&first]);
        let square = self.affine(&logarithm, -2.0, 0.0);
        let radius = self.out.apply("Sqrt", &[&square]);
        let angle = self.affine(&second, TAU, 0.0);
        let cosine = self.out.apply("Cos", &[&angle]);
        self.out.apply("Mul", &[&radius, &cosine])
    }

    /// For each draw, the number of classes whose cumulative chance lies below it.
    fn multinomial(&mut self, logits: &str, shape: &str) -> String {
        let logits = self.out.cast(logits, Element::F32);
        let (chances, classes) = (self.out.apply("Softmax", &[&logits]), self.integer(1));
        let cumulative = self.out.apply("CumSum", &[&chances, &classes]);
        let [first, middle, last] = [0, 1, -1].map(|axis| self.out.list("axis", &[axis]));
        // Rounding leaves the total near 1, and no draw may lie past it.
        let total = NodeProto::new("Gather", &[&cumulative, &last], &[]).with("axis", 1);
        let total = self.out.add(total);

        let rows = self.out.apply("Gather", &[shape, &first]);
        let samples = self.out.list("samples", &[self.node.int("sample_size").unwrap_or(1)]);
        let shape = self.out.add(NodeProto::new("Concat", &[&rows, &samples], &[]).with("axis", 0));
        let unit = self.uniform(&shape);
        let draws = self.out.apply("Mul", &[&unit, &total]);

        let cumulative = self.out.apply("Unsqueeze", &[&cumulative, &middle]);
        let draws = self.out.apply("Unsqueeze", &[&draws, &last]);
        let below = self.out.apply("Less", &[&cumulative, &draws]);
        let below = self.out.cast(&below, Element::I32);
        self.out.add(NodeProto::new("ReduceSum", &[&below, &last], &[]).with("keepdims", 0))
    }

    /// The result and the mask. Outside training the ratio is 0, which keeps every value as it is.
    fn dropout(&mut self, x: &str, shape: &str, element: Element) -> Vec<String> {
        let ratio = match self.node.input_at(1) {
            Some(ratio) => self.out.cast(ratio, Element::F32),
            None => self.out.number(0.5),
        };
        let is_training = self.out.cast(self.node.input_at(2).unwrap_or_default(), Element::F32);
        let ratio = self.out.apply("Mul", &[&ratio, &is_training]);
        let unit = self.uniform(shape);
        let mask = self.out.apply("Greater", &[&unit, &ratio]);
        let (kept, share) = (self.out.cast(&mask, Element::F32), self.affine(&ratio, -1.0, 1.0));
        let factors = self.out.apply("Div", &[&kept, &share]);
        let factors = self.out.cast(&factors, element);
        vec![self.out.apply("Mul", &[x, &factors]), mask]
    }

    fn affine(&mut self, x: &str, factor: f32, offset: f32) -> String {
        let (factor, offset) = (self.out.number(factor), self.out.number(offset));
        let product = self.out.apply("Mul", &[x, &factor]);
        self.out.apply("Add", &[&product, &offset])
    }

    fn integer(&mut self, value: i64) -> String {
        self.out.constant("integer", &Tensor::new(Element::I64, &[], vec![value]))
    }
}
