//! Stores each layer's codes once, and restores them in the way that the runtime likes.

use qcalib_plan::{Input, Kind, Precision};

use super::blocks;
use super::layer::Planned;
use super::transform::untransformed;
use crate::element::Element;
use crate::error::Result;
use crate::graph::Editor;
use crate::proto::NodeProto;
use crate::tensor::{Tensor, transposed};

/// Stored 8-bit codes.
struct Stored {
    name: String,
    /// Whether they are the transpose of their owner's layout.
    is_transposed: bool,
}

/// The first to ask gets the codes stored in the layout that it wants. Only a matrix may want
/// another than its owner's.
fn store(editor: &mut Editor, planned: Planned, wants_transposed: bool) -> Stored {
    let key = |is_transposed| planned.key(if is_transposed { "transposed codes" } else { "codes" });
    editor.in_main(|editor| {
        if let Some(name) = editor.recall(&key(!wants_transposed)) {
            return Stored { name, is_transposed: !wants_transposed };
        }
        let name = editor.once(key(wants_transposed), |editor| {
            let (shape, codes) = (planned.owner.weights.shape(), planned.codes.rounded.codes());
            let tensor = match wants_transposed {
                false => Tensor::new(Element::I8, shape, codes.to_vec()),
                true => {
                    Tensor::new(Element::I8, &[shape[1], shape[0]], transposed(codes, shape[1]))
                }
            };
            editor.constant(&planned.wish("codes"), &tensor)
        });
        Stored { name, is_transposed: wants_transposed }
    })
}

/// A matrix of 8-bit codes, with its outputs along `axis`.
pub(super) fn codes_along(editor: &mut Editor, planned: Planned, axis: usize) -> String {
    let wants_transposed = axis != planned.owner.output_axes.start;
    let Stored { name, is_transposed } = store(editor, planned, wants_transposed);
    if is_transposed == wants_transposed {
        return name;
    }
    editor.in_main(|editor| {
        editor.once(format!("{name} transposed"), |editor| transpose(editor, &name))
    })
}

fn transpose(editor: &mut Editor, name: &str) -> String {
    let transposed = editor.node("Transpose", &[name], &format!("{name}_transposed"));
    editor.last().set("perm", vec![1_i64, 0]);
    transposed
}

/// Has the node read its weights as floats that are restored from the codes.
pub(crate) fn restore_weights(
    editor: &mut Editor,
    node: &mut NodeProto,
    planned: Planned,
) -> Result<()> {
    let restored = restored(editor, planned)?;
    node.input[planned.layer.weight_slot] = match planned.site.kind {
        // It transforms its input instead.
        Kind::Product => restored,
        Kind::Table => untransformed(editor, &restored, &planned.codes.transform),
        _ => without_factors(editor, planned, restored),
    };
    Ok(())
}

/// The floats that the codes stand for, in the layer's own layout.
fn restored(editor: &mut Editor, planned: Planned) -> Result<String> {
    let Planned { site, layer, owner, codes, dialect, form, .. } = planned;
    if codes.precision == Precision::Int4 {
        return editor.in_main(|editor| {
            let restored = blocks::restored(editor, planned)?;
            let is_transposed = layer.output_axes != owner.output_axes;
            Ok(if is_transposed { transpose(editor, &restored) } else { restored })
        });
    }
    let is_in_float = form.input == Input::Float;
    let by_arithmetic = dialect.folds_arithmetic && is_in_float || layer.output_axes.len() > 1;
    let key = planned.key(&format!("weights along {:?}", layer.output_axes));
    Ok(match (by_arithmetic, is_in_float) {
        // Beside the layer: ONNX Runtime packs and fuses only the constants of a node's own graph.
        (true, _) if site.tie.is_none() => multiplied(editor, planned),
        (true, _) => editor.in_main(|editor| editor.once(key, |e| multiplied(e, planned))),
        // ONNX Runtime fails to load a float product whose `DequantizeLinear` is in a subgraph and
        // whose codes are outside it.
        (false, true) => editor.in_main(|editor| editor.once(key, |e| dequantized(e, planned))),
        (false, false) => dequantized(editor, planned),
    })
}

/// The codes in the layer's own layout.
fn own_codes(editor: &mut Editor, planned: Planned) -> String {
    match planned.layer.weights.shape().len() {
        2 => codes_along(editor, planned, planned.layer.output_axes.start),
        _ => store(editor, planned, false).name,
    }
}

/// The scales, stored in this shape.
fn scales(editor: &mut Editor, planned: Planned, shape: &[usize]) -> String {
    let values = planned.codes.rounded.scales();
    let store = |editor: &mut Editor| editor.floats(&planned.wish("scales"), shape, values.into());
    editor.in_main(|editor| editor.once(planned.key(&format!("scales as {shape:?}")), store))
}

fn multiplied(editor: &mut Editor, planned: Planned) -> String {
    let (shape, axes) = (planned.layer.weights.shape(), planned.layer.output_axes.clone());
    let codes = own_codes(editor, planned);
    let wide = editor.cast(&codes, &planned.wish("wide"));
    let scales =
        scales(editor, planned, &[&shape[axes.clone()], &vec![1; shape.len() - axes.end]].concat());
    editor.node("Mul", &[&wide, &scales], &planned.wish("restored"))
}

fn dequantized(editor: &mut Editor, planned: Planned) -> String {
    let Planned { layer, owner, site, .. } = planned;
    let wants_transposed = layer.output_axes != owner.output_axes;
    let Stored { name, is_transposed } = store(editor, planned, wants_transposed);
    let outputs = site.outputs();
    let scales = scales(editor, planned, &[outputs]);
    let zeros = Tensor::new(Element::I8, &[outputs], vec![0_i8; outputs]);
    let zeros = editor.constant(&planned.wish("zero_points"), &zeros);
    let restored =
        editor.node("DequantizeLinear", &[&name, &scales, &zeros], &planned.wish("restored"));
    let axis = if is_transposed { 1 - owner.output_axes.start } else { owner.output_axes.start };
    editor.last().set("axis", axis as i64);
    if is_transposed == wants_transposed { restored } else { transpose(editor, &restored) }
}

/// Takes a transform's factors out of restored weights again.
fn without_factors(editor: &mut Editor, planned: Planned, restored: String) -> String {
    let Planned { site, layer, codes, .. } = planned;
    if codes.transform.factors.is_empty() {
        return restored;
    }
    let mut shape = layer.weights.shape().to_vec();
    shape[layer.output_axes.clone()].fill(1);
    if site.positions > 1 {
        shape[2..].fill(1);
    }
    let inverses =
        codes.transform.factors.iter().step_by(site.positions).map(|factor| factor.recip());
    let inverses = editor.floats(&planned.wish("factors"), &shape, inverses.collect());
    editor.node("Mul", &[&restored, &inverses], &planned.wish("balanced"))
}

/// Writes a `Gather` of a table.
pub(crate) fn look_up(editor: &mut Editor, node: NodeProto, planned: Planned) -> Result<()> {
    let (indices, output) = (&planned.site.input, &planned.layer.output);
    let gather = |editor: &mut Editor, table: String| {
        let rows = editor.fresh(&format!("{output}_rows"));
        let (input, output) = (vec![table, indices.clone()], vec![rows.clone()]);
        editor.push(NodeProto { input, output, ..node });
        rows
    };
    // Looking codes up first keeps a runtime that folds constants from holding the whole table in
    // float. Any other can restore the table like other weights.
    let rows = if planned.dialect.folds_arithmetic {
        let table = codes_along(editor, planned, 0);
        let scales = scales(editor, planned, &[planned.site.outputs(), 1]);
        let codes = gather(editor, table);
        let wide = editor.cast(&codes, &format!("{output}_wide"));
        let scales = editor.node("Gather", &[&scales, indices], &format!("{output}_scales"));
        editor.node("Mul", &[&wide, &scales], &format!("{output}_restored"))
    } else {
        let table = restored(editor, planned)?;
        gather(editor, table)
    };
    untransformed(editor, &rows, &planned.codes.transform);
    editor.last().output[0].clone_from(output);
    Ok(())
}

/// Gives the node its corrected bias, if it holds the bias itself: as `i32` codes on the scale of
/// its sums, if it is to run in integers between Q/DQ pairs.
pub(crate) fn write_bias(editor: &mut Editor, node: &mut NodeProto, planned: Planned) {
    let Planned { site, layer, form, dialect, .. } = planned;
    let Some(slot) = layer.bias.filter(|slot| slot.node == layer.node) else { return };
    let is_paired =
        form.input == Input::Fixed && !(site.is_product() && dialect.has_product_operators);
    let corrected = planned.corrected_bias();
    let bias = corrected.as_deref().unwrap_or(&site.bias);
    if is_paired && dialect.has_integer_bias && !bias.is_empty() {
        node.set_input(slot.input, integer_bias(editor, planned, bias));
    } else if let Some(bias) = corrected {
        node.set_input(slot.input, editor.floats(&planned.wish("bias"), &[bias.len()], bias));
    }
}

fn integer_bias(editor: &mut Editor, planned: Planned, bias: &[f32]) -> String {
    let of_weights = planned.codes.rounded.scales().iter();
    let scales = Vec::from_iter(of_weights.map(|scale| scale * planned.input_scale.step));
    let code = |(&bias, &scale): (&f32, &f32)| {
        (f64::from(bias) / f64::from(scale)).round_ties_even() as i32
    };
    let codes = Vec::from_iter(bias.iter().zip(&scales).map(code));
    let codes = editor
        .constant(&planned.wish("bias_codes"), &Tensor::new(Element::I32, &[bias.len()], codes));
    let scales = editor.floats(&planned.wish("bias_scales"), &[bias.len()], scales);
    let restored = editor.node("DequantizeLinear", &[&codes, &scales], &planned.wish("bias"));
    editor.last().set("axis", 0_i64);
    restored
}
