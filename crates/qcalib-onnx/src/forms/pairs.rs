//! `QuantizeLinear` and `DequantizeLinear` on tensors with fixed scales.

use qcalib_plan::Scale;

use super::dialect::Dialect;
use crate::graph::Editor;
use crate::proto::NodeProto;
use crate::tensor::Tensor;

/// The tensor after it was turned into codes and back, for a node that is to read codes.
pub(crate) fn round_input(
    editor: &mut Editor,
    dialect: Dialect,
    name: &str,
    scale: Scale,
) -> String {
    editor.once(format!("{name} restored from {scale:?}"), |editor| {
        let restored = editor.fresh(&format!("{name}_restored"));
        add_pair(editor, dialect, scale, name, &restored);
        restored
    })
}

/// Turns the output of the node that was added last into codes. Its name goes to the restored values.
pub(crate) fn round_output(editor: &mut Editor, dialect: Dialect, scale: Scale) {
    let name = editor.last().output[0].clone();
    let exact = editor.fresh(&format!("{name}_exact"));
    editor.last().output[0].clone_from(&exact);
    add_pair(editor, dialect, scale, &exact, &name);
}

fn add_pair(editor: &mut Editor, dialect: Dialect, scale: Scale, from: &str, to: &str) {
    let step = editor.floats(&format!("{from}_scale"), &[], vec![scale.step]);
    let zero_point = zero_point(editor, dialect, scale.zero_point);
    let codes =
        editor.node("QuantizeLinear", &[from, &step, &zero_point], &format!("{from}_codes"));
    editor.push(NodeProto::new("DequantizeLinear", &[&codes, &step, &zero_point], &[to]));
}

/// A stored zero point of the activations' type.
pub(super) fn zero_point(editor: &mut Editor, dialect: Dialect, value: i32) -> String {
    let tensor = Tensor::wrapping(dialect.activations, &[], [value.into()]);
    let name = format!("zero_point_{value}");
    editor.in_main(|editor| editor.once(name.clone(), |editor| editor.constant(&name, &tensor)))
}
