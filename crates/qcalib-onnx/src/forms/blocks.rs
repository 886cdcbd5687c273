//! Matrices of 4-bit codes in blocks.

use qcalib::Cpu;
use qkernels::Axis;
use qkernels::int4::{self, Blocks, Layout};

use super::dialect::MICROSOFT;
use super::layer::Planned;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::graph::Editor;
use crate::proto::{NodeProto, TensorProto};
use crate::tensor::transposed;

/// Asks `MatMulNBits` to round each block of its input to 8 bits, and to multiply in integers.
/// That costs at most 0.2 dB; without it, the weights are widened to floats in every run.
const INTEGER_ACCURACY: i64 = 4;

/// Packed codes and zero points.
struct Packed {
    codes: Vec<u8>,
    zero_points: Vec<u8>,
}

/// Multiplies the node's input by the codes, with ONNX Runtime's `MatMulNBits`.
pub(super) fn multiply(editor: &mut Editor, node: &NodeProto, planned: Planned) -> Result<()> {
    let (site, rounded, block) = (planned.site, &planned.codes.rounded, block_len(planned));
    let (outputs, blocks) = (site.outputs(), site.inputs().div_ceil(block));
    let [codes, scales, zero_points] = stored_once(editor, planned, |editor| {
        let packed = pack(Layout::MatMulNBits, planned, rounded.zero_points())?;
        let bytes = |part, shape: &[usize], bytes| {
            TensorProto::from_raw(&planned.wish(part), Element::U8, shape, bytes)
        };
        Ok([
            editor.store(bytes("codes", &[outputs, blocks, block / 2], packed.codes)),
            editor.floats(&planned.wish("scales"), &[outputs, blocks], rounded.scales().into()),
            editor.store(bytes("zero_points", &[outputs, blocks.div_ceil(2)], packed.zero_points)),
        ])
    })?;
    editor.node("MatMulNBits", &[&node.input[0], &codes, &scales, &zero_points], &node.output[0]);
    editor.name_last_after(node);
    let product = editor.last();
    product.domain = Some(MICROSOFT.into());
    product.set("K", site.inputs() as i64);
    product.set("N", outputs as i64);
    product.set("bits", 4_i64);
    product.set("block_size", block as i64);
    product.set("accuracy_level", INTEGER_ACCURACY);
    Ok(())
}

/// The weights in their owner's layout, restored by a blocked `DequantizeLinear`.
pub(super) fn restored(editor: &mut Editor, planned: Planned) -> Result<String> {
    let (rounded, block) = (&planned.codes.rounded, block_len(planned));
    let (shape, axis) = (planned.owner.weights.shape(), 1 - planned.owner.output_axes.start);
    let [codes, scales, zero_points] = stored_once(editor, planned, |editor| {
        let mut of_blocks = shape.to_vec();
        of_blocks[axis] = shape[axis].div_ceil(block);
        let (scales, zero_points) = match axis {
            0 => (
                transposed(rounded.scales(), of_blocks[0]),
                transposed(rounded.zero_points(), of_blocks[0]),
            ),
            _ => (rounded.scales().into(), rounded.zero_points().into()),
        };
        let packed = pack(Layout::DequantizeLinear, planned, &zero_points)?;
        let nibbles = |part, shape: &[usize], bytes| {
            TensorProto::from_raw(&planned.wish(part), Element::I4, shape, bytes)
        };
        let has_zero_points = zero_points.iter().any(|&point| point != 0);
        let zero_points =
            has_zero_points.then(|| nibbles("zero_points", &of_blocks, packed.zero_points));
        Ok([
            editor.store(nibbles("codes", shape, packed.codes)),
            editor.floats(&planned.wish("scales"), &of_blocks, scales),
            zero_points.map(|tensor| editor.store(tensor)).unwrap_or_default(),
        ])
    })?;
    let restored = editor.node("DequantizeLinear", &[&codes, &scales], &planned.wish("restored"));
    let node = editor.last();
    node.input.extend(Some(zero_points).filter(|name| !name.is_empty()));
    node.set("axis", axis as i64);
    node.set("block_size", block as i64);
    Ok(restored)
}

/// The names of the codes, the scales and the zero points, which tied layers share.
fn stored_once(
    editor: &mut Editor,
    planned: Planned,
    store: impl FnOnce(&mut Editor) -> Result<[String; 3]>,
) -> Result<[String; 3]> {
    let keys = ["4-bit codes", "block scales", "block zero points"].map(|part| planned.key(part));
    editor.in_main(|editor| {
        if let [Some(codes), Some(scales), Some(zero_points)] =
            keys.each_ref().map(|key| editor.recall(key))
        {
            return Ok([codes, scales, zero_points]);
        }
        let names = store(editor)?;
        keys.into_iter().zip(&names).for_each(|(key, name)| editor.remember(key, name));
        Ok(names)
    })
}

/// Blocks have a power of two, also where the weights are too few to fill one.
fn block_len(planned: Planned) -> usize {
    planned.codes.rounded.block().next_power_of_two().max(16)
}

fn pack(layout: Layout, planned: Planned, zero_points: &[i8]) -> Result<Packed> {
    let pack = || -> Result<_, qkernels::Error> {
        let inputs = Axis::of(planned.owner.weights.shape(), 1 - planned.owner.output_axes.start)?;
        let (cpu, blocks) = (Cpu::detect(), Blocks::new(layout, inputs, block_len(planned))?);
        let mut packed = Packed {
            codes: vec![0; blocks.code_bytes()],
            zero_points: vec![0; blocks.zero_point_bytes()],
        };
        int4::pack(cpu, planned.codes.rounded.codes(), blocks, &mut packed.codes)?;
        int4::pack_zero_points(cpu, zero_points, blocks, &mut packed.zero_points)?;
        Ok(packed)
    };
    pack().map_err(|error| Error::Invalid(format!("the layer {}: {error}", planned.site.name)))
}
