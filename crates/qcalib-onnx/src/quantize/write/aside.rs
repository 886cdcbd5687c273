//! The few inputs of a product that are multiplied apart, in float.

use crate::proto::NodeProto;
use crate::quantize::edit::Editor;
use crate::quantize::layer::Layer;
use crate::tensor::Tensor;

/// Adds their share to the output of the last node, which is the layer's.
pub(super) fn add(editor: &mut Editor, layer: &Layer, inputs: &[usize]) {
    let (wish, outputs) = (|part: &str| format!("{}_{part}", layer.output), layer.axis.extent());
    let most = editor.fresh(&wish("most"));
    editor.last().output[0].clone_from(&most);
    let indices = Tensor::list(&Vec::from_iter(inputs.iter().map(|&input| input as i64)));
    let indices = editor.constant(&wish("aside_indices"), &indices);
    let few = editor.node("Gather", &[&layer.input, &indices], &wish("aside_inputs"));
    editor.last().set("axis", -1_i64);
    let row =
        |&input| (0..outputs).map(move |output| layer.values()[layer.index_of(output, input)]);
    let weights = editor.floats(
        &wish("aside_weights"),
        &[inputs.len(), outputs],
        inputs.iter().flat_map(row).collect(),
    );
    let rest = editor.node("MatMul", &[&few, &weights], &wish("aside"));
    editor.push(NodeProto::new("Add", &[&most, &rest], &[&layer.output]));
}
