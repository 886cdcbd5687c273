//! A matrix product as `MatMulInteger`, with its result scaled in float.
//!
//! As Q/DQ pairs, a product with fixed shapes becomes a float `Gemm` before ONNX Runtime gets to
//! fuse it. This form also allows a scale for each row.

use std::collections::HashMap;

use crate::element::Element;
use crate::proto::NodeProto;
use crate::quantize::edit::Editor;
use crate::quantize::plan::Codes;
use crate::tensor::Tensor;

/// From this opset on, a reduction's axes are an input.
const AXES_AS_INPUT: i64 = 18;
/// From this one on, a shape can have a 0 that means 0.
const ALLOW_ZERO: i64 = 14;
/// The step of a row of zeros, which must not be divided by zero.
const LEAST_STEP: f32 = 1e-30;

/// The left operand.
#[derive(Clone)]
pub(super) struct Rows {
    pub(super) codes: String,
    pub(super) zero_point: String,
    pub(super) scale: f32,
    pub(super) row_scales: Option<RowScales>,
}

#[derive(Clone)]
pub(super) struct RowScales {
    steps: String,
    /// A 1 that is known only at run time.
    one: String,
}

/// The tensors that have got a scale for each row.
pub(super) struct Products {
    opset: i64,
    done: HashMap<String, Rows>,
    one: Option<String>,
}

impl Products {
    pub(super) fn new(opset: i64) -> Self {
        Self { opset, done: HashMap::new(), one: None }
    }

    /// Gives each row the least step that clips neither of its ends.
    pub(super) fn per_row(&mut self, editor: &mut Editor, name: &str, zero_point: u8) -> Rows {
        if let Some(rows) = self.done.get(name) {
            return rows.clone();
        }
        let wish = |part: &str| format!("{name}_{part}");
        let mut steps = vec![editor.floats(&wish("least_step"), &[], vec![LEAST_STEP])];
        let room =
            [("ReduceMax", f32::from(u8::MAX - zero_point)), ("ReduceMin", -f32::from(zero_point))];
        for (reduction, codes) in room.into_iter().filter(|(_, codes)| *codes != 0.0) {
            let end = editor.node(reduction, &[name], &wish("end"));
            if self.opset < AXES_AS_INPUT {
                editor.last().set("axes", vec![-1_i64]);
            } else {
                let axes = editor.constant(&wish("axes"), &Tensor::list(&[-1]));
                editor.last().set_input(1, axes);
            }
            let share = editor.floats(&wish("share"), &[], vec![codes.recip()]);
            steps.push(editor.node("Mul", &[&end, &share], &wish("step")));
        }
        let steps =
            editor.node("Max", &Vec::from_iter(steps.iter().map(String::as_str)), &wish("steps"));
        // `QuantizeLinear` divides by a list of scales in one pass, if the rows are in a list too.
        let flat = editor.node("Flatten", &[name], &wish("rows"));
        editor.last().set("axis", -1_i64);
        let any = editor.constant(&wish("any"), &Tensor::list(&[-1]));
        let listed = editor.node("Reshape", &[&steps, &any], &wish("step_list"));
        let zero_point =
            editor.constant(&wish("zero_point"), &Tensor::new(Element::U8, &[], vec![zero_point]));
        let count = editor.node("Shape", &[&listed], &wish("row_count"));
        let points = editor.node("Expand", &[&zero_point, &count], &wish("zero_points"));
        let codes = editor.node("QuantizeLinear", &[&flat, &listed, &points], &wish("row_codes"));
        editor.last().set("axis", 0_i64);
        let shape = editor.node("Shape", &[name], &wish("shape"));
        let codes = editor.node("Reshape", &[&codes, &shape], &wish("codes"));
        if self.opset >= ALLOW_ZERO {
            editor.last().set("allowzero", 1_i64);
        }
        let one = self.one.get_or_insert_with(|| {
            // Any number to the power of 0 is 1, even NaN.
            let sum = editor.node("ReduceSum", &[&listed], &wish("step_sum"));
            let zero = editor.floats(&wish("power"), &[], vec![0.0]);
            editor.node("Pow", &[&sum, &zero], &wish("one"))
        });
        let row_scales = Some(RowScales { steps, one: one.clone() });
        let rows = Rows { codes, zero_point, scale: 1.0, row_scales };
        self.done.insert(name.into(), rows.clone());
        rows
    }
}

/// Writes what `node` computes, from `rows` and a `matrix` of [inputs, outputs].
pub(super) fn write(
    editor: &mut Editor,
    node: &NodeProto,
    rows: &Rows,
    matrix: &str,
    codes: &Codes,
) {
    let wish = |part: &str| format!("{}_{part}", node.output[0]);
    let sums =
        editor.node("MatMulInteger", &[&rows.codes, matrix, &rows.zero_point], &wish("sums"));
    inherit(editor.last(), node);
    let sums = editor.cast(&sums, &wish("wide"));
    let scales = Vec::from_iter(codes.rounded.scales().iter().map(|scale| scale * rows.scale));
    let mut scales = editor.floats(&wish("scales"), &[scales.len()], scales);
    if let Some(RowScales { one, .. }) = &rows.row_scales {
        // ONNX Runtime fuses the cast and the scaling into the product only if the scales are a
        // product of two, which it cannot fold into a constant.
        scales = editor.node("Mul", &[one, &scales], &wish("live_scales"));
    }
    let scaled = editor.node("Mul", &[&sums, &scales], &wish("scaled"));
    if let Some(RowScales { steps, .. }) = &rows.row_scales {
        editor.node("Mul", &[&scaled, steps], &wish("scaled"));
    }
    finish(editor, node);
}

/// Gives the node that stands for another that one's name and notes.
pub(super) fn inherit(new: &mut NodeProto, old: &NodeProto) {
    (new.name, new.doc_string) = (old.name.clone(), old.doc_string.clone());
    new.metadata_props.clone_from(&old.metadata_props);
}

/// Adds a `Gemm`'s bias to the last node's output, and names the result as `node` does.
pub(super) fn finish(editor: &mut Editor, node: &NodeProto) {
    if let Some(bias) = node.input_at(2) {
        let product = editor.last().output[0].clone();
        editor.push(NodeProto::new("Add", &[&product, bias], &[""]));
    }
    editor.last().output[0].clone_from(&node.output[0]);
}
