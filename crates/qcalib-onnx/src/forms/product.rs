//! A matrix product in each of its forms.
//!
//! ONNX Runtime gets `MatMulInteger`, with its result scaled in float. As Q/DQ pairs, a product with
//! fixed shapes becomes a float `Gemm` before it gets to fuse them, and rows could have no scales.

use qcalib_plan::{Input, Precision};

use super::blocks;
use super::layer::Planned;
use super::pairs::{round_input, zero_point};
use super::transform::transformed;
use super::weights::{codes_along, restore_weights, write_bias};
use crate::error::Result;
use crate::graph::Editor;
use crate::proto::NodeProto;

/// From this opset on, a reduction's axes are an input.
const AXES_AS_INPUT: i64 = 18;
/// The step of a row of zeros, which must not be divided by zero.
const LEAST_STEP: f32 = 1e-30;

/// Writes a `MatMul` or a plain `Gemm` whose second input is the weights.
pub(crate) fn write_product(
    editor: &mut Editor,
    mut node: NodeProto,
    planned: Planned,
) -> Result<()> {
    let Planned { form, codes, dialect, input_scale, .. } = planned;
    node.input[0] = transformed(editor, &node.input[0], &codes.transform);
    write_bias(editor, &mut node, planned);
    let (output, mut bias) = (node.output[0].clone(), node.input_at(2).map(String::from));
    match (dialect.has_product_operators, form.input) {
        (true, _) if codes.precision == Precision::Int4 => {
            blocks::multiply(editor, &node, planned)?
        }
        (true, Input::Fixed) => with_a_fixed_scale(editor, &node, planned),
        (true, Input::PerRow) => with_row_scales(editor, &node, planned),
        (_, input) => {
            if input == Input::Fixed {
                node.input[0] = round_input(editor, dialect, &node.input[0], input_scale);
            }
            restore_weights(editor, &mut node, planned)?;
            // The node keeps its own bias.
            bias = None;
            node.output[0] = editor.fresh(&output);
            editor.push(node);
        }
    }
    if let Some(bias) = bias.or_else(|| new_bias(editor, planned)) {
        let product = editor.last().output[0].clone();
        editor.push(NodeProto::new("Add", &[&product, &bias], &[""]));
    }
    editor.last().output[0] = output;
    Ok(())
}

/// The correction of a product that had no bias.
fn new_bias(editor: &mut Editor, planned: Planned) -> Option<String> {
    let bias = planned.corrected_bias().filter(|_| planned.layer.bias.is_none())?;
    let store = |editor: &mut Editor| editor.floats(&planned.wish("bias"), &[bias.len()], bias);
    Some(editor.in_main(|editor| editor.once(planned.key("new bias"), store)))
}

fn with_a_fixed_scale(editor: &mut Editor, node: &NodeProto, planned: Planned) {
    let (input, scale) = (&node.input[0], planned.input_scale);
    let zero_point = zero_point(editor, planned.dialect, scale.zero_point);
    // Apart from any pair, which ONNX Runtime fuses only if nothing else reads its codes.
    let rows = editor.once(format!("{input} as codes of {scale:?}"), |editor| {
        let step = editor.floats(&format!("{input}_scale"), &[], vec![scale.step]);
        editor.node("QuantizeLinear", &[input, &step, &zero_point], &format!("{input}_codes"))
    });
    let sums = sums(editor, node, planned, &rows, &zero_point);
    let scales = Vec::from_iter(planned.codes.rounded.scales().iter().map(|own| own * scale.step));
    let scales = editor.floats(&planned.wish("scales"), &[scales.len()], scales);
    editor.node("Mul", &[&sums, &scales], &format!("{}_scaled", node.output[0]));
}

fn with_row_scales(editor: &mut Editor, node: &NodeProto, planned: Planned) {
    let (input, point) = (&node.input[0], planned.form.row_zero_point);
    let zero_point = zero_point(editor, planned.dialect, point.into());
    let steps = editor.once(format!("the steps of {input} from {point}"), |editor| {
        row_steps(editor, input, point, planned.dialect.opset)
    });
    let rows = editor.once(format!("{input} as codes of {steps}"), |editor| {
        row_codes(editor, input, &steps, &zero_point)
    });
    let wish = |part: &str| format!("{}_{part}", node.output[0]);
    let sums = sums(editor, node, planned, &rows, &zero_point);
    let scales = planned.codes.rounded.scales();
    let scales = editor.in_main(|editor| {
        let store = |editor: &mut Editor| {
            editor.floats(&planned.wish("scales"), &[scales.len()], scales.into())
        };
        editor.once(planned.key("list of scales"), store)
    });
    // One after the other. ONNX Runtime would fuse a product of both lists of scales, and then add
    // the bias before the rows' scales are applied.
    let scaled = editor.node("Mul", &[&sums, &scales], &wish("by_columns"));
    editor.node("Mul", &[&scaled, &steps], &wish("scaled"));
}

/// The product of the codes, as floats.
fn sums(
    editor: &mut Editor,
    node: &NodeProto,
    planned: Planned,
    rows: &str,
    zero_point: &str,
) -> String {
    let matrix = codes_along(editor, planned, 1);
    let wish = |part: &str| format!("{}_{part}", node.output[0]);
    let sums = editor.node("MatMulInteger", &[rows, &matrix, zero_point], &wish("sums"));
    editor.name_last_after(node);
    editor.cast(&sums, &wish("wide"))
}

/// For each row, the least step that clips neither of its ends. The last axis stays, as 1.
fn row_steps(editor: &mut Editor, input: &str, zero_point: u8, opset: i64) -> String {
    let wish = |part: &str| format!("{input}_{part}");
    let scalar = |editor: &mut Editor, value: f32| {
        let store = |editor: &mut Editor| editor.floats("scalar", &[], vec![value]);
        editor.in_main(|editor| editor.once(format!("the scalar {value}"), store))
    };
    let mut steps = vec![scalar(editor, LEAST_STEP)];
    let room =
        [("ReduceMax", f32::from(u8::MAX - zero_point)), ("ReduceMin", -f32::from(zero_point))];
    for (reduction, codes) in room.into_iter().filter(|(_, codes)| *codes != 0.0) {
        let end = editor.node(reduction, &[input], &wish("end"));
        if opset < AXES_AS_INPUT {
            editor.last().set("axes", vec![-1_i64]);
        } else {
            let axes = editor.list(&[-1]);
            editor.last().set_input(1, axes);
        }
        let share = scalar(editor, codes.recip());
        steps.push(editor.node("Mul", &[&end, &share], &wish("step")));
    }
    editor.node("Max", &Vec::from_iter(steps.iter().map(String::as_str)), &wish("steps"))
}

/// `QuantizeLinear` divides by a list of scales in one pass, if the rows are in a list too.
fn row_codes(editor: &mut Editor, input: &str, steps: &str, zero_point: &str) -> String {
    let wish = |part: &str| format!("{input}_{part}");
    let rows = editor.node("Flatten", &[input], &wish("rows"));
    editor.last().set("axis", -1_i64);
    let any_length = editor.list(&[-1]);
    let steps = editor.node("Reshape", &[steps, &any_length], &wish("step_list"));
    let count = editor.node("Shape", &[&steps], &wish("row_count"));
    let zero_points = editor.node("Expand", &[zero_point, &count], &wish("zero_points"));
    let codes = editor.node("QuantizeLinear", &[&rows, &steps, &zero_points], &wish("row_codes"));
    editor.last().set("axis", 0_i64);
    editor.reshape_like(&codes, input, &wish("codes"))
}
