//! Raises a model's opset, rewriting the operators whose form or meaning has changed.

use std::collections::{HashMap, HashSet};

use super::inline::inline_functions;
use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::graph::{Elements, Names, Ranks, constant_value};
use crate::proto::{GraphProto, ModelProto, NodeProto, OperatorSetIdProto};
use crate::tensor::Tensor;

/// No later opset changes the meaning of a node that is valid in this one.
pub(crate) const LATEST_OPSET: i64 = 21;

/// Raises the opset to `target`, which is 13 or more, and the IR version as far as that needs. A
/// model that is there already is left alone; any other has its functions inlined.
pub(crate) fn raise_opset(model: &mut ModelProto, target: i64) -> Result<()> {
    assert!(target >= 13, "opsets under 13 are not written");
    if model.opset().is_some_and(|from| from >= target) {
        return Ok(());
    }
    inline_functions(model)?;
    let (from, lists_weights) = (model.opset().unwrap_or(target), model.ir_version() < 4);
    let graph = model.main_mut();
    graph.sort()?;
    if lists_weights {
        // It had to. In a later version, a weight that is an input is no longer a constant.
        let stored: HashSet<_> = graph.stored().map(String::from).collect();
        graph.input.retain(|input| !stored.contains(input.name()));
    }
    let (elements, ranks, scales) =
        (Elements::of(graph), Ranks::of(graph), resize_scales(graph, from));
    let raise = Raise { from, target, elements, ranks, scales };
    rewrite_nodes(graph, &mut Names::of(graph), &mut |node, out| raise.node(node, out))?;
    match model.opset_import.iter_mut().find(|set| set.is_standard()) {
        Some(set) => set.version = Some(target),
        None => model.opset_import.push(OperatorSetIdProto::new("", target)),
    }
    let needed = match target {
        ..=14 => 7,
        15..=18 => 8,
        19..=20 => 9,
        21..=22 => 10,
        _ => target - 12,
    };
    model.ir_version = Some(model.ir_version().max(needed.min(crate::proto::IR_VERSION)));
    Ok(())
}

/// The constant scales of opset 10's `Resize` nodes, by name.
fn resize_scales(graph: &GraphProto, opset: i64) -> HashMap<String, Vec<f32>> {
    let resizes = graph.all_nodes().filter(|node| opset == 10 && node.is("Resize"));
    let read: HashSet<_> = resizes.filter_map(|node| node.input_at(1)).collect();
    let stored = graph.graphs().into_iter().flat_map(|graph| &graph.initializer);
    let stored = stored.filter(|tensor| read.contains(tensor.name())).cloned();
    let nodes = graph.all_nodes().filter(|node| node.outputs().any(|name| read.contains(name)));
    let constants = stored.chain(nodes.filter_map(constant_value));
    constants
        .filter_map(|tensor| Some((tensor.name().into(), tensor.to_tensor().ok()?.into_floats()?)))
        .collect()
}

struct Raise {
    from: i64,
    target: i64,
    elements: Elements,
    ranks: Ranks,
    scales: HashMap<String, Vec<f32>>,
}

impl Raise {
    fn crosses(&self, version: i64) -> bool {
        self.from < version && version <= self.target
    }

    fn node(&self, mut node: NodeProto, out: &mut Rewrite) -> Result<()> {
        if self.crosses(7) && node.is_standard() {
            self.drop_first_attributes(&mut node)?;
        }
        let operator = node.standard_op().to_owned();
        let node_mut = &mut node;
        match &*operator {
            "Reshape" if self.crosses(5) => list_as_input(node_mut, "shape", 1, out),
            "Slice" if self.crosses(10) => {
                for (index, name) in [(1, "starts"), (2, "ends"), (3, "axes")] {
                    list_as_input(node_mut, name, index, out);
                }
            }
            "TopK" if self.crosses(10) => {
                let k = node.remove("k").map_or(0, |k| k.i());
                node.set_input(1, out.list("k", &[k]));
            }
            "Upsample" | "Resize" if self.crosses(11) => self.resize(node_mut, out)?,
            // An empty tensor stood for scales that are left out.
            "Resize" if self.crosses(13) && node_mut.input_at(3).is_some() => node.set_input(2, ""),
            "Scatter" => node.op_type = Some("ScatterElements".into()),
            "Clip" if self.crosses(11) => {
                self.float_as_input(node_mut, "min", 1, out);
                self.float_as_input(node_mut, "max", 2, out);
            }
            "Pad" if self.crosses(11) => {
                list_as_input(node_mut, "paddings", 1, out);
                list_as_input(node_mut, "pads", 1, out);
                self.float_as_input(node_mut, "value", 2, out);
            }
            "Dropout" if self.crosses(12) => self.float_as_input(node_mut, "ratio", 1, out),
            "Squeeze" | "Unsqueeze" | "ReduceSum" if self.crosses(13) => {
                list_as_input(node_mut, "axes", 1, out)
            }
            "Split" => {
                list_as_input(node_mut, "split", 1, out);
                if self.crosses(18) && node.input_at(1).is_none() {
                    node.set("num_outputs", node.output.len() as i64);
                }
            }
            "Softmax" | "LogSoftmax" | "Hardmax" if self.crosses(13) => {
                self.softmax(node, out);
                return Ok(());
            }
            "BatchNormalization" if self.from < 14 => {
                if node.remove("spatial").is_some_and(|spatial| spatial.i() == 0) {
                    return Err(self.refusal(&node, "statistics for each position"));
                }
                if self.crosses(14) && node.outputs().count() > 1 {
                    return Err(self.refusal(&node, "training mode"));
                }
                while node.output.pop_if(|name| name.is_empty()).is_some() {}
            }
            // From opset 13, ONNX's checker fails on the default.
            "MeanVarianceNormalization" if node_mut.attribute("axes").is_none() => {
                node.set("axes", vec![0i64, 2, 3])
            }
            "RoiAlign" if self.crosses(16) => {
                node.set("coordinate_transformation_mode", "output_half_pixel")
            }
            name if name.starts_with("Reduce") && self.crosses(18) => {
                list_as_input(node_mut, "axes", 1, out)
            }
            "DFT" if self.crosses(20) => {
                let axis = node.remove("axis").map_or(1, |axis| axis.i());
                node.set_input(
                    2,
                    out.constant("axis", &Tensor::new(Element::I64, &[], vec![axis])),
                );
            }
            "GridSample" if self.crosses(20) => match node.text("mode") {
                Some("bilinear") => node.set("mode", "linear"),
                Some("bicubic") => node.set("mode", "cubic"),
                _ => {}
            },
            "GroupNormalization" if self.crosses(21) && node_mut.input.len() == 3 => {
                spread_groups(node_mut, out)
            }
            "Scan" if self.crosses(9) => return Err(self.refusal(&node, "a batch axis")),
            "Affine" | "ConstantFill" | "Crop" | "DynamicSlice" | "GivenTensorFill" | "GRUUnit"
            | "ImageScaler" | "ParametricSoftplus" | "Scale" | "ScaledTanh" => {
                return Err(self.refusal(&node, "an experimental operator"));
            }
            _ => {}
        }
        out.keep(node);
        Ok(())
    }

    fn refusal(&self, node: &NodeProto, what: &str) -> Error {
        Error::unsupported(node, format!("{what}, in opset {}, has no later form", self.from))
    }

    /// Before opset 7, nodes asked to broadcast and said that they were not being trained.
    fn drop_first_attributes(&self, node: &mut NodeProto) -> Result<()> {
        let rank = |index| Some(self.ranks.get(node.input_at(index)?)? as i64);
        let trailing = rank(0).zip(rank(1)).map(|(a, b)| a - b);
        if node.flag("broadcast") && node.int("axis").is_some_and(|axis| Some(axis) != trailing) {
            return Err(self.refusal(node, "broadcasting from an axis"));
        }
        if node.is("PRelu") && rank(1) == Some(1) && rank(0).is_none_or(|rank| rank > 2) {
            return Err(self.refusal(node, "a slope for each channel"));
        }
        if node.remove("broadcast").is_some() {
            node.remove("axis");
        }
        node.attribute.retain(|each| {
            !matches!(each.name(), "consumed_inputs" | "is_test" | "output_sequence")
        });
        Ok(())
    }

    fn float_as_input(&self, node: &mut NodeProto, name: &str, index: usize, out: &mut Rewrite) {
        let Some(value) = node.remove(name) else { return };
        let own =
            node.input_at(0).and_then(|x| self.elements.get(x)).filter(|_| !node.is("Dropout"));
        let element = own.filter(|own| own.is_float() || own.is_integer()).unwrap_or(Element::F32);
        let value = Tensor::new(Element::F32, &[], vec![value.f()]).cast(element);
        node.set_input(index, out.constant(name, &value));
    }

    fn resize(&self, node: &mut NodeProto, out: &mut Rewrite) -> Result<()> {
        let scales = match node.remove("scales") {
            Some(scales) => out.constant(
                "scales",
                &Tensor::new(Element::F32, &[scales.floats.len()], scales.floats),
            ),
            None => node.input_at(1).unwrap_or_default().into(),
        };
        if node.text("mode") == Some("bilinear") {
            node.set("mode", "linear");
        }
        if matches!(node.text("mode"), None | Some("nearest")) {
            // Opset 10 does not say. ONNX Runtime rounds up on an axis that shrinks.
            let known = self.scales.get(&scales).map_or(&[][..], Vec::as_slice);
            let shrinks = known.iter().any(|&scale| scale < 1.0);
            if shrinks && known.iter().any(|&scale| scale > 1.0) {
                return Err(self.refusal(node, "shrinking one axis and stretching another"));
            }
            node.set("nearest_mode", if shrinks { "ceil" } else { "floor" });
        }
        node.op_type = Some("Resize".into());
        node.set("coordinate_transformation_mode", "asymmetric");
        node.set_input(1, "");
        node.set_input(2, scales);
        Ok(())
    }

    /// Before opset 13 it ran over all the axes from `axis` on, as one.
    fn softmax(&self, mut node: NodeProto, out: &mut Rewrite) {
        let (x, axis) =
            (node.input_at(0).unwrap_or_default().to_owned(), node.int("axis").unwrap_or(1));
        if axis == -1 || self.ranks.get(&x).is_some_and(|rank| axis == rank as i64 - 1) {
            return out.keep(node);
        }
        let (result, rows) = (std::mem::take(&mut node.output), out.fresh("rows"));
        node.input = vec![out.add(NodeProto::new("Flatten", &[&x], &[]).with("axis", axis))];
        node.output = vec![rows.clone()];
        out.keep(node.with("axis", -1));
        let shape = out.apply("Shape", &[&x]);
        let mut back =
            NodeProto { output: result, ..NodeProto::new("Reshape", &[&rows, &shape], &[]) };
        if self.target >= 14 {
            back.set("allowzero", 1);
        }
        out.keep(back);
    }
}

fn list_as_input(node: &mut NodeProto, name: &str, index: usize, out: &mut Rewrite) {
    if let Some(values) = node.remove(name).filter(|values| !values.ints.is_empty()) {
        node.set_input(index, out.list(name, &values.ints));
    }
}

/// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
fn spread_groups(node: &mut NodeProto, out: &mut Rewrite) {
    let [one, flat] = [1, -1].map(|value| out.list("axis", &[value]));
    let groups = out.list("groups", &[node.int("num_groups").unwrap_or(1)]);
    let channels =
        out.add(NodeProto::new("Shape", &[&node.input[0]], &[]).with("start", 1).with("end", 2));
    let each = out.apply("Div", &[&channels, &groups]);
    for input in &mut node.input[1..] {
        let column = out.apply("Unsqueeze", &[input, &one]);
        let repeated = out.apply("Expand", &[&column, &each]);
        *input = out.apply("Reshape", &[&repeated, &flat]);
    }
}
