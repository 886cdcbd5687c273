//! Matrices of 4-bit codes in blocks.

use qcalib::Cpu;
use qkernels::Axis;
use qkernels::int4::{self, Blocks, Layout};

use super::product::{finish, inherit};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::proto::{NodeProto, TensorProto};
use crate::quantize::edit::Editor;
use crate::quantize::layer::Layer;
use crate::quantize::plan::Codes;

/// The domain of ONNX Runtime's own operators.
pub(super) const DOMAIN: &str = "com.microsoft";

/// Writes what `node` computes as ONNX Runtime's `MatMulNBits`.
pub(super) fn product(
    editor: &mut Editor,
    node: &NodeProto,
    layer: &Layer,
    codes: &Codes,
) -> Result<()> {
    let (name, rounded, block) = (&node.input[1], &codes.rounded, block_len(codes));
    let (outputs, blocks) = (layer.axis.extent(), layer.inputs().div_ceil(block));
    let (packed, zero_points) = pack(Layout::MatMulNBits, layer, codes, rounded.zero_points())?;
    let mut store = |part: &str, shape: &[usize], bytes| {
        editor.store(TensorProto::from_raw(&format!("{name}_{part}"), Element::U8, shape, bytes))
    };
    let packed = store("codes", &[outputs, blocks, block / 2], packed);
    let zero_points = store("zero_points", &[outputs, blocks.div_ceil(2)], zero_points);
    let scales =
        editor.floats(&format!("{name}_scales"), &[outputs, blocks], rounded.scales().into());
    editor.node("MatMulNBits", &[&node.input[0], &packed, &scales, &zero_points], &node.output[0]);
    let new = editor.last();
    new.domain = Some(DOMAIN.into());
    for (name, value) in [("K", layer.inputs()), ("N", outputs), ("bits", 4), ("block_size", block)]
    {
        new.set(name, value as i64);
    }
    inherit(new, node);
    finish(editor, node);
    Ok(())
}

/// The weights `name`, restored by a blocked `DequantizeLinear`.
pub(super) fn restored(
    editor: &mut Editor,
    name: &str,
    layer: &Layer,
    codes: &Codes,
) -> Result<String> {
    let (rounded, block, axis) = (&codes.rounded, block_len(codes), 1 - layer.output_axis);
    let mut shape = layer.weights.shape().to_vec();
    shape[axis] = shape[axis].div_ceil(block);
    let (scales, zero_points) = match axis {
        0 => (transposed(rounded.scales(), shape[0]), transposed(rounded.zero_points(), shape[0])),
        _ => (rounded.scales().into(), rounded.zero_points().into()),
    };
    let (packed, packed_points) = pack(Layout::DequantizeLinear, layer, codes, &zero_points)?;
    let mut store = |part: &str, shape: &[usize], bytes| {
        editor.store(TensorProto::from_raw(&format!("{name}_{part}"), Element::I4, shape, bytes))
    };
    let packed = store("codes", layer.weights.shape(), packed);
    let has_points = zero_points.iter().any(|&point| point != 0);
    let zero_points = has_points.then(|| store("zero_points", &shape, packed_points));
    let scales = editor.floats(&format!("{name}_scales"), &shape, scales);
    let restored =
        editor.node("DequantizeLinear", &[&packed, &scales], &format!("{name}_restored"));
    let node = editor.last();
    node.input.extend(zero_points);
    node.set("axis", axis as i64);
    node.set("block_size", block as i64);
    Ok(restored)
}

/// Blocks have a power of two, also where the weights are too few to fill one.
fn block_len(codes: &Codes) -> usize {
    codes.rounded.block().next_power_of_two().max(16)
}

/// The bytes of the codes, and those of the zero points.
fn pack(
    layout: Layout,
    layer: &Layer,
    codes: &Codes,
    zero_points: &[i8],
) -> Result<(Vec<u8>, Vec<u8>)> {
    let run = || {
        let inputs = Axis::of(layer.weights.shape(), 1 - layer.output_axis)?;
        let (cpu, blocks) = (Cpu::detect(), Blocks::new(layout, inputs, block_len(codes))?);
        let (mut packed, mut points) =
            (vec![0; blocks.code_bytes()], vec![0; blocks.zero_point_bytes()]);
        int4::pack(cpu, codes.rounded.codes(), blocks, &mut packed)?;
        int4::pack_zero_points(cpu, zero_points, blocks, &mut points)?;
        Ok((packed, points))
    };
    run().map_err(|error: qkernels::Error| {
        Error::Invalid(format!("the layer {}: {error}", layer.name))
    })
}

/// The transpose of a matrix with this many columns.
pub(super) fn transposed<T: Copy>(values: &[T], columns: usize) -> Vec<T> {
    /// Rows that are read side by side, so that whole cache lines are written.
    const STRIP: usize = 64;
    let (rows, mut out) = (values.len() / columns, values.to_vec());
    for (top, strip) in (0..).step_by(STRIP).zip(values.chunks(STRIP * columns)) {
        for (column, out) in out.chunks_mut(rows).enumerate() {
            out[top..]
                .iter_mut()
                .zip(strip.chunks(columns))
                .for_each(|(out, row)| *out = row[column]);
        }
    }
    out
}
