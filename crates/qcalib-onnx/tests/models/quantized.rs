//! Quantized models give what exact integer arithmetic gives, on codes that would saturate x86.

use qcalib_onnx::Element::{I8, I32, U8};
use testkit::onnx::{FLOAT, FLOAT16, Graph, INT4, INT8, INT32, INT64, UINT8};

use crate::run::{builtin_gives, floats, gives, integers};

/// Codes near both ends of the range from `low` to `low + 255`, in runs of three.
fn codes(count: usize, low: i64) -> Vec<i64> {
    (0..count as i64).map(|i| low + if i / 3 % 4 == 0 { i % 5 } else { 255 - i % 7 }).collect()
}

fn bytes(codes: &[i64]) -> Vec<u8> {
    codes.iter().map(|&code| code as u8).collect()
}

/// Σ (a − `a_zero`) × (b − `b_zero`), where `b` is laid out with these strides.
fn product(
    a: &[i64],
    a_zero: i64,
    b: &[i64],
    b_zero: i64,
    depth: usize,
    [down, across]: [usize; 2],
) -> Vec<i64> {
    let dot = |row: &[i64], column| {
        (0..depth).map(|k| (row[k] - a_zero) * (b[k * down + column * across] - b_zero)).sum()
    };
    a.chunks(depth)
        .flat_map(|row| (0..b.len() / depth).map(move |column| dot(row, column)))
        .collect()
}

#[test]
fn a_product_of_codes_is_exact() {
    for (rows, depth, columns) in [(1, 64, 40), (7, 1031, 33), (3, 1, 1)] {
        let (a, wide) = (codes(rows * depth, 0), codes(depth * columns, -128));
        let halved = Vec::from_iter(wide.iter().map(|code| code / 2));
        for (b, b_zero) in [(&wide, 0), (&wide, -3), (&halved, 0)] {
            let graph = Graph::new().input("a", UINT8, "*").stored("za", UINT8, &[], &[9u8]);
            let graph = graph.stored("zb", INT8, &[], &[b_zero as i8]).node(
                "MatMulInteger",
                "a b za zb",
                "y",
            );
            let expected =
                integers(I32, &[rows, columns], &product(&a, 9, b, b_zero, depth, [columns, 1]));
            let inputs = [integers(U8, &[rows, depth], &a), integers(I8, &[depth, columns], b)];
            gives(
                &graph.clone().stored("b", INT8, &[depth, columns], &bytes(b)),
                &inputs[..1],
                &expected,
            );
            gives(&graph.input("b", INT8, "*"), &inputs, &expected);
        }
    }
}

#[test]
fn signed_inputs_and_unsigned_weights_are_exact_too() {
    let (a, b) = (codes(2 * 70, -128), codes(70 * 3, 0));
    let graph = Graph::new().input("a", INT8, "*").stored("b", UINT8, &[70, 3], &bytes(&b));
    let expected = integers(I32, &[2, 3], &product(&a, 0, &b, 0, 70, [3, 1]));
    builtin_gives(
        &graph.node("MatMulInteger", "a b", "y"),
        &[integers(I8, &[2, 70], &a)],
        &expected,
    );
}

#[test]
fn a_convolution_of_codes_is_exact_and_is_requantized_with_its_bias() {
    for channels in [2, 400] {
        // The window covers the whole image, so this is a plain product.
        let (x, w) = (codes(channels * 4, 0), codes(3 * channels * 4, -128));
        let sums = product(&x, 9, &w, 0, channels * 4, [1, channels * 4]);
        let graph = Graph::new().input("x", UINT8, "*").stored("z", UINT8, &[], &[9u8]);
        let graph = graph.stored("w", INT8, &[3, channels, 2, 2], &bytes(&w));
        let x = [integers(U8, &[1, channels, 2, 2], &x)];
        gives(
            &graph.clone().node("ConvInteger", "x w z", "y"),
            &x,
            &integers(I32, &[1, 3, 1, 1], &sums),
        );

        let bias =
            Vec::from_iter(sums.iter().zip([10, 20, 300]).map(|(sum, rest)| (rest - sum) as i32));
        let graph = graph.stored("b", INT32, &[3], &bias).stored("zw", INT8, &[], &[0i8]);
        let graph = graph.floats("s", &[], &[2.0]).floats("sw", &[3], &[1.0, 0.5, 1.0]);
        let graph = graph.node("QLinearConv", "x s z w sw zw s z b", "y");
        gives(&graph, &x, &integers(U8, &[1, 3, 1, 1], &[19, 19, 255]));
    }
}

#[test]
fn pairs_work_per_axis_on_biases_and_in_half_precision() {
    let graph = Graph::new().opset(19).ir_version(9).input("x", FLOAT16, "2");
    // 0.5 and 2 in f16.
    let graph =
        graph.stored("s", FLOAT16, &[2], &[0x3800u16, 0x4000]).stored("z", INT8, &[2], &[1i8, -1]);
    let graph = graph
        .node("QuantizeLinear", "x s z", "q")
        .int("axis", 0)
        .node("DequantizeLinear", "q s z", "d")
        .int("axis", 0);
    let graph = graph
        .stored("b", INT32, &[2], &[1000, -3])
        .node("DequantizeLinear", "b s", "bias")
        .int("axis", 0);
    gives(
        &graph.node("Add", "d bias", "y"),
        &[floats(&[2], &[100.0, 5.0])],
        &floats(&[2], &[563.0, -2.0]),
    );
}

#[test]
fn four_bit_weights_are_read_in_blocks() {
    // One column of 24 weights: a block of 16 that are 3, and a short one that are −2.
    let (start, x) = (
        Graph::new().opset(21).ir_version(10).input("x", FLOAT, "1,24"),
        [floats(&[1, 24], &[1.0; 24])],
    );
    let (start, expected) =
        (start.floats("s", &[2, 1], &[0.5, 4.0]), floats(&[1, 1], &[24.0 - 64.0]));
    let plain =
        start.clone().stored("w", INT4, &[24, 1], &[[0x33u8; 8].as_slice(), &[0xee; 4]].concat());
    let plain = plain.node("DequantizeLinear", "w s", "d").int("axis", 0).int("block_size", 16);
    gives(&plain.node("MatMul", "x d", "y"), &x, &expected);
    for (bits, blocks) in
        [(4, [vec![0xbbu8; 8], vec![0x66; 8]]), (8, [vec![131; 16], vec![126; 16]])]
    {
        let fused = start.clone().stored("w", UINT8, &[1, 2, 2 * bits], &blocks.concat()).floats(
            "each",
            &[2],
            &[0.5, 4.0],
        );
        let fused =
            fused.node("com.microsoft:MatMulNBits", "x w each", "y").int("K", 24).int("N", 1);
        gives(&fused.int("bits", bits as i64).int("block_size", 16), &x, &expected);
    }
}

#[test]
fn rows_of_a_four_bit_table_are_gathered() {
    let graph = Graph::new().opset(21).ir_version(10).input("at", INT64, "1").floats(
        "s",
        &[2, 1],
        &[0.5, 4.0],
    );
    let graph = graph.stored("table", INT4, &[2, 16], &[[0x33u8; 8], [0x1e; 8]].concat());
    let graph =
        graph.node("com.microsoft:GatherBlockQuantized", "table at s", "y").int("block_size", 16);
    gives(
        &graph,
        &[integers(qcalib_onnx::Element::I64, &[1], &[1])],
        &floats(&[1, 16], &[-8.0, 4.0].repeat(8)),
    );
}
