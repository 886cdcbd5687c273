//! Stores each layer's codes once, and restores them in the way that the runtime likes.

use std::collections::HashMap;

use super::blocks;
use crate::element::Element;
use crate::error::Result;
use crate::proto::NodeProto;
use crate::quantize::edit::Editor;
use crate::quantize::layer::Layer;
use crate::quantize::network::Network;
use crate::quantize::plan::Codes;
use crate::tensor::Tensor;

pub(super) struct Weights<'a> {
    network: &'a Network,
    /// By the address of the codes: their tensor, and the axis of its outputs.
    stored: HashMap<*const Codes, (String, usize)>,
    scales: HashMap<(*const Codes, Vec<usize>), String>,
}

impl<'a> Weights<'a> {
    pub(super) fn new(network: &'a Network) -> Self {
        Self { network, stored: HashMap::new(), scales: HashMap::new() }
    }

    /// The 8-bit codes, with their outputs along `axis`. Only a matrix may ask for another's.
    pub(super) fn codes(
        &mut self,
        editor: &mut Editor,
        node: &NodeProto,
        layer: &Layer,
        codes: &Codes,
        axis: usize,
    ) -> String {
        let (name, stored_axis) = self.store(editor, node, layer, codes, axis);
        if stored_axis == axis { name } else { transpose(editor, &name) }
    }

    /// The weights in float. If `is_folded`, it is by operators that ONNX Runtime computes once,
    /// as it loads the model; a `DequantizeLinear` it would compute in every run.
    pub(super) fn restored(
        &mut self,
        editor: &mut Editor,
        node: &NodeProto,
        layer: &Layer,
        codes: &Codes,
        is_folded: bool,
    ) -> Result<String> {
        let wish = |part: &str| format!("{}_{part}", node.input[layer.weight_slot]);
        if codes.bits == 4 {
            return blocks::restored(editor, &node.input[layer.weight_slot], layer, codes);
        }
        let (name, axis) = self.store(editor, node, layer, codes, layer.output_axis);
        let restored = if is_folded {
            let scales = self.scales(editor, &name, codes, layer.weights.shape().len() - 1 - axis);
            let wide = editor.cast(&name, &wish("wide"));
            editor.node("Mul", &[&wide, &scales], &wish("restored"))
        } else {
            let (scales, outputs) = (self.scales(editor, &name, codes, 0), layer.axis.extent());
            let zeros = Tensor::new(Element::I8, &[outputs], vec![0_i8; outputs]);
            let zeros = editor.constant(&wish("zero_points"), &zeros);
            let restored =
                editor.node("DequantizeLinear", &[&name, &scales, &zeros], &wish("restored"));
            editor.last().set("axis", axis as i64);
            restored
        };
        Ok(if axis == layer.output_axis { restored } else { transpose(editor, &restored) })
    }

    /// Writes a `Gather` that restores only the rows that it takes.
    pub(super) fn look_up(
        &mut self,
        editor: &mut Editor,
        node: NodeProto,
        layer: &Layer,
        codes: &Codes,
    ) {
        let wish = |part: &str| format!("{}_{part}", layer.output);
        let table = self.codes(editor, &node, layer, codes, 0);
        let (scales, rows) = (self.scales(editor, &table, codes, 1), editor.fresh(&wish("codes")));
        editor.push(NodeProto {
            input: vec![table, layer.input.clone()],
            output: vec![rows.clone()],
            ..node
        });
        let wide = editor.cast(&rows, &wish("wide"));
        let scales = editor.node("Gather", &[&scales, &layer.input], &wish("scales"));
        editor.push(NodeProto::new("Mul", &[&wide, &scales], &[&layer.output]));
    }

    /// The first to ask gets the codes stored with their outputs along its `axis`.
    fn store(
        &mut self,
        editor: &mut Editor,
        node: &NodeProto,
        layer: &Layer,
        codes: &Codes,
        axis: usize,
    ) -> (String, usize) {
        let owner = layer.tie.map_or(layer, |first| &self.network.layers[first]);
        let store = || {
            let (shape, values) = (owner.weights.shape(), codes.rounded.codes());
            let tensor = match axis == owner.output_axis {
                true => Tensor::new(Element::I8, shape, values.to_vec()),
                false => Tensor::new(
                    Element::I8,
                    &[shape[1], shape[0]],
                    blocks::transposed(values, shape[1]),
                ),
            };
            (editor.constant(&format!("{}_codes", node.input[layer.weight_slot]), &tensor), axis)
        };
        self.stored.entry(codes).or_insert_with(store).clone()
    }

    /// The scales, with this many axes of one after theirs.
    fn scales(&mut self, editor: &mut Editor, name: &str, codes: &Codes, after: usize) -> String {
        let scales = codes.rounded.scales();
        let shape = [vec![scales.len()], vec![1; after]].concat();
        let store = || editor.floats(&format!("{name}_scales"), &shape, scales.to_vec());
        self.scales.entry((codes, shape.clone())).or_insert_with(store).clone()
    }
}

fn transpose(editor: &mut Editor, name: &str) -> String {
    let transposed = editor.node("Transpose", &[name], &format!("{name}_transposed"));
    editor.last().set("perm", vec![1_i64, 0]);
    transposed
}

/// A bias as `i32` codes on the scale of the layer's sums, and restored from those.
pub(super) fn integer_bias(
    editor: &mut Editor,
    wish: &str,
    bias: &[f32],
    codes: &Codes,
    input_scale: f32,
) -> String {
    let scales = Vec::from_iter(codes.rounded.scales().iter().map(|scale| scale * input_scale));
    let code = |(&bias, &scale): (&f32, &f32)| {
        (f64::from(bias) / f64::from(scale)).round_ties_even() as i32
    };
    let values = Vec::from_iter(bias.iter().zip(&scales).map(code));
    let values = editor
        .constant(&format!("{wish}_codes"), &Tensor::new(Element::I32, &[bias.len()], values));
    let scales = editor.floats(&format!("{wish}_scales"), &[bias.len()], scales);
    let restored = editor.node("DequantizeLinear", &[&values, &scales], wish);
    editor.last().set("axis", 0_i64);
    restored
}
