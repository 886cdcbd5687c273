//! Makes ONNX Runtime's integer products exact on every CPU.
//!
//! On x86 without VNNI its u8 × s8 kernels saturate, and its u8 × u8 kernels do not. Adding 128 to
//! signed weights and to their zero point leaves the product as it was.

use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::Result;
use crate::graph::{Elements, Names};
use crate::proto::GraphProto;
use crate::tensor::Tensor;

pub(crate) fn make_weights_unsigned(graph: &mut GraphProto) -> Result<()> {
    let elements = Elements::of(graph);
    rewrite_nodes(graph, &mut Names::of(graph), &mut |mut node, out| {
        let is_signed =
            |index| node.input_at(index).and_then(|name| elements.get(name)) == Some(Element::I8);
        let places = match node.op_type() {
            "MatMulInteger" | "ConvInteger" | "DynamicQuantizeMatMul" => Some([1, 3]),
            "QLinearMatMul" | "QLinearConv" | "QGemm" => Some([3, 5]),
            "MatMulIntegerToFloat" => Some([1, 5]),
            "QAttention" => Some([1, 7]),
            _ => None,
        };
        for index in
            places.filter(|&[weights, _]| is_signed(weights) && !is_signed(0)).into_iter().flatten()
        {
            let shifted = shifted(node.input_at(index), out);
            node.set_input(index, shifted);
        }
        out.keep(node);
        Ok(())
    })
}

/// A zero point that is left out is 0.
fn shifted(codes: Option<&str>, out: &mut Rewrite) -> String {
    let mut sum = out.constant("shift", &Tensor::wrapping(Element::I32, &[], [128]));
    if let Some(codes) = codes {
        let wide = out.cast(codes, Element::I32);
        sum = out.apply("Add", &[&wide, &sum]);
    }
    out.cast(&sum, Element::U8)
}
