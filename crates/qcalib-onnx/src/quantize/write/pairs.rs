//! `QuantizeLinear` and `DequantizeLinear` on tensors with fixed scales.

use std::collections::{HashMap, HashSet};

use super::product::Rows;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::proto::NodeProto;
use crate::quantize::edit::Editor;
use crate::quantize::network::Network;
use crate::quantize::placement::Layout;
use crate::quantize::plan::{Plan, Runtime};
use crate::tensor::Tensor;

pub(super) struct Pairs<'a> {
    plan: &'a Plan,
    element: Element,
    /// The nodes that read codes, and how many of their inputs.
    takers: HashMap<usize, usize>,
    /// The tensors that exist only as codes. Their names go to the restored values.
    made: HashSet<String>,
    /// The tensors that have another's scale.
    moved: HashMap<String, String>,
    /// Apart from the pairs, which ONNX Runtime fuses only if nothing else reads their codes.
    of_products: HashMap<String, Quantized>,
    restored: HashMap<String, String>,
}

#[derive(Clone)]
struct Quantized {
    codes: String,
    scale: String,
    zero_point: String,
}

impl<'a> Pairs<'a> {
    pub(super) fn new(network: &Network, plan: &'a Plan) -> Self {
        let (layout, inputs) = (Layout::of(network), plan.layers.iter().map(|layer| layer.input));
        let placement = layout.place(&Vec::from_iter(inputs));
        let (mut takers, mut made, mut moved) = (HashMap::new(), HashSet::new(), HashMap::new());
        let name = |id: usize| layout.tensors[id].clone();
        for (unit, _) in layout.units.iter().zip(placement.is_integer).filter(|(_, is)| *is) {
            takers.insert(unit.node, unit.inputs.len());
            made.extend(placement.is_made[unit.end].then(|| name(unit.end)));
            if unit.moves {
                let input = name(unit.inputs[0]);
                moved.insert(name(unit.end), moved.get(&input).cloned().unwrap_or(input));
            }
        }
        let element = if network.runtime == Runtime::TensorRt { Element::I8 } else { Element::U8 };
        Self {
            plan,
            element,
            takers,
            made,
            moved,
            of_products: HashMap::new(),
            restored: HashMap::new(),
        }
    }

    /// Has a node read codes, if it is to.
    pub(super) fn before(
        &mut self,
        editor: &mut Editor,
        index: usize,
        node: &mut NodeProto,
    ) -> Result<()> {
        let count = self.takers.get(&index).copied().unwrap_or(0);
        for input in &mut node.input[..count] {
            if self.made.contains(input) {
                continue;
            }
            if !self.restored.contains_key(input) {
                let Quantized { codes, scale, zero_point } = self.quantize(editor, input, input)?;
                let wish = format!("{input}_restored");
                let restored =
                    editor.node("DequantizeLinear", &[&codes, &scale, &zero_point], &wish);
                self.restored.insert(input.clone(), restored);
            }
            *input = self.restored[input].clone();
        }
        Ok(())
    }

    /// Turns the output of the node that was added last into codes, if it is to be.
    pub(super) fn after(&mut self, editor: &mut Editor) -> Result<()> {
        let Some(name) = editor.last().output_at(0).and_then(|name| self.made.get(name)).cloned()
        else {
            return Ok(());
        };
        let exact = editor.fresh(&format!("{name}_exact"));
        editor.last().output[0].clone_from(&exact);
        let Quantized { codes, scale, zero_point } = self.quantize(editor, &name, &exact)?;
        editor.push(NodeProto::new("DequantizeLinear", &[&codes, &scale, &zero_point], &[&name]));
        Ok(())
    }

    /// A tensor as the left operand of an integer product.
    pub(super) fn codes_of(&mut self, editor: &mut Editor, name: &str) -> Result<Rows> {
        if !self.of_products.contains_key(name) {
            self.of_products.insert(name.into(), self.quantize(editor, name, name)?);
        }
        let Quantized { codes, zero_point, .. } = self.of_products[name].clone();
        Ok(Rows { codes, zero_point, scale: self.scale_of(name)?.0, row_scales: None })
    }

    pub(super) fn scale_of(&self, name: &str) -> Result<(f32, i32)> {
        let name = self.moved.get(name).map_or(name, String::as_str);
        let found = self.plan.scales.get(name).copied();
        found.ok_or_else(|| Error::Invalid(format!("the plan has no scale for the tensor {name}")))
    }

    /// Quantizes `source`, which holds the values of the tensor `name`.
    fn quantize(&self, editor: &mut Editor, name: &str, source: &str) -> Result<Quantized> {
        let (scale, zero_point) = self.scale_of(name)?;
        let scale = editor.floats(&format!("{name}_scale"), &[], vec![scale]);
        let zero_point = Tensor::wrapping(self.element, &[], [zero_point.into()]);
        let zero_point = editor.constant(&format!("{name}_zero_point"), &zero_point);
        let codes =
            editor.node("QuantizeLinear", &[source, &scale, &zero_point], &format!("{name}_codes"));
        Ok(Quantized { codes, scale, zero_point })
    }
}
