"""Layers that are easy to quantize wrongly.

Each docstring says what a careless quantizer does.
"""

import numpy as np
from feeds import Array
from onnx import TensorProto

from graphs.builder import Graph


def shared_weight(g: Graph) -> None:
    """Gives a weight one set of scales, though its two users differ in output axis and in input
    range.
    """
    w = g.constant(g.weight(192, 192))
    x, z = (
        g.input("x", "rows", 192),
        g.input("z", "rows", 192, draw=lambda rng, shape: rng.uniform(-10, 60, shape)),
    )
    g.output(g.dense(g.op("MatMul", x, w), 192, 96, out="y"), "rows", 96)
    g.output(g.dense(g.op("Gemm", z, w, transB=1), 192, 96, out="transposed"), "rows", 96)


def shared_bias(g: Graph) -> None:
    """Rounds a bias to int32 once, though each convolution needs it on its own input scale times
    weight scale.
    """
    x, b = g.input("x", "batch", 32, 12, 12), g.constant(4 * g.bias(64))
    for name, gain in (("faint", 0.2), ("strong", 3)):
        g.output(
            g.op(
                "Conv", x, gain * g.weight(64, 32, 3, 3, axis=0), b, out=name, kernel_shape=[3, 3]
            ),
            "batch",
            64,
            10,
            10,
        )


def tied_embedding(g: Graph) -> None:
    """Quantizes the table for the MatMul and keeps a float copy for the Gather, or hands the
    Gather raw codes.
    """
    table = g.constant(8 * g.weight(512, 64, axis=0))
    ids = g.input(
        "input_ids",
        "batch",
        "tokens",
        dtype="i8",
        draw=lambda rng, shape: rng.integers(0, 512, shape),
    )
    hidden = g.mlp(g.op("Gather", table, ids), 64, 256, 64)
    g.output(
        g.op("MatMul", hidden, g.op("Transpose", table, perm=[1, 0]), out="logits"),
        "batch",
        "tokens",
        512,
    )


def gemm_layouts(g: Graph) -> None:
    """Ignores transA or transB. The weights are square, so the wrong axis raises no error."""
    inputs = g.input("x", "rows", 128), g.input("columns", 128, "rows")
    for a, b in np.ndindex(2, 2):
        g.output(
            g.op(
                "Gemm",
                inputs[a],
                g.weight(128, 128, axis=1 - b),
                g.bias(128),
                out=f"y{a}{b}",
                transA=a,
                transB=b,
            ),
            "rows",
            128,
        )


def gemm_alpha_beta(g: Graph) -> None:
    """Drops alpha and beta, or corrects the bias as if both were 1."""
    x = g.input("x", "rows", 128, draw=lambda rng, shape: rng.normal(1, 1, shape))
    for name, alpha, beta in (("scaled", 0.5, 2.0), ("negated", -1.5, 1.0), ("unbiased", 1.0, 0.0)):
        g.output(
            g.op("Gemm", x, g.weight(128, 96), 2 * g.bias(96), out=name, alpha=alpha, beta=beta),
            "rows",
            96,
        )


def matmul_ranks(g: Graph) -> None:
    """Assumes that a MatMul is rows times a matrix, with the weight on the right."""
    x = g.input("x", "batch", 4, "tokens", 128)
    g.output(g.op("MatMul", x, g.weight(4, 128, 64), out="batched"), "batch", 4, "tokens", 64)
    g.output(g.op("MatMul", x, g.weight(128), out="dotted"), "batch", 4, "tokens")
    g.output(
        g.op(
            "MatMul",
            g.weight(256, 128, axis=0),
            g.input("columns", "batch", 128, "tokens"),
            out="left",
        ),
        "batch",
        256,
        "tokens",
    )
    g.output(g.op("MatMul", g.input("vector", 128), g.weight(128, 64), out="single"), 64)


def grouped_conv(g: Graph) -> None:
    """Pairs a filter with the wrong input channels: there are 4 groups, then a depthwise layer
    with 2 filters a channel.
    """
    h = g.op("Relu", g.conv(g.input("x", "batch", 96, 10, 10), 96, 96, group=4))
    g.output(g.conv(h, 96, 192, side=5, group=96, out="y"), "batch", 192, 10, 10)


def conv_transpose(g: Graph) -> None:
    """Takes axis 0 of the weight for the output channels, as in a Conv. Here they are axis 1, of
    the same length.
    """
    x, w = g.input("x", "batch", 48, 8, 8), g.weight(48, 48, 4, 4, axis=1)
    g.output(
        g.op(
            "ConvTranspose",
            x,
            2 * w,
            g.bias(48),
            out="y",
            kernel_shape=[4, 4],
            strides=[2, 2],
            pads=[1] * 4,
        ),
        "batch",
        48,
        16,
        16,
    )


def bias_overflow(g: Graph) -> None:
    """Gives a nearly dead channel so small a scale that its bias overflows int32, and a dead one a
    scale of 0.
    """
    w, b = g.weight(64, 48, 3, 3, axis=0), g.bias(64)
    w[3], w[5], b[3], b[5] = 1e-8 * w[3], 0, 6, -2
    g.output(
        g.op("Conv", g.input("x", "batch", 48, 10, 10), w, b, out="y", kernel_shape=[3, 3]),
        "batch",
        64,
        8,
        8,
    )


def residual_block(g: Graph) -> None:
    """Folds a Relu into the grid of a value that the skip also reads, or adds codes that are on
    different grids.
    """
    h = g.conv(g.input("x", "batch", 16, 12, 12), 16, 32)
    h = g.op("Relu", g.op("Add", g.conv(g.op("Relu", g.conv(g.op("Relu", h), 32, 32)), 32, 32), h))
    main, skip = g.conv(h, 32, 64, strides=[2, 2]), g.conv(h, 32, 64, side=1, strides=[2, 2])
    g.output(g.op("Relu", g.op("Add", main, skip), out="y"), "batch", 64, 6, 6)


def float_between_codes(g: Graph) -> None:
    """Puts Q/DQ pairs right around a layer that is to stay in float, which ONNX Runtime then rounds
    by itself.
    """
    h = g.op("Relu", g.conv(g.input("x", "batch", 32, 12, 12), 32, 64))
    h = g.op("Relu", g.conv(h, 64, 64, side=1, name="exact"))
    g.output(g.conv(h, 64, 64, out="y"), "batch", 64, 12, 12)
    g.flags = ["--keep-float", "exact"]


def squeeze_and_excite(g: Graph) -> None:
    """Leaves integers for the mean, or for the gate."""
    h = g.op("Relu", g.conv(g.input("x", "batch", 32, 12, 12), 32, 64))
    gate = g.op("Sigmoid", g.conv(g.op("ReduceMean", h, axes=[2, 3]), 64, 64, side=1))
    g.output(g.conv(g.op("Mul", h, gate), 64, 64, out="y"), "batch", 64, 12, 12)


def saturation(g: Graph) -> None:
    """Uses all 8 bits of every weight, so that two u8 x s8 products overflow i16 on x86 without
    VNNI. Positions differ in size and outputs in sign, or the outputs would be all offset and their
    layers would be left in float.
    """

    def high(rng: np.random.Generator, shape: list[int]) -> Array:
        sizes = rng.uniform(0.4, 1, [shape[0], 1, *shape[2:]])
        return sizes * rng.uniform(0.8, 1, shape)

    def weights(*shape: int) -> Array:
        return g.rng.uniform(0.8, 1, shape)

    image, x = g.input("image", "batch", 32, 8, 8, draw=high), g.input("x", "rows", 192, draw=high)
    kernels = weights(64, 32, 3, 3) * np.resize([1, -1], (64, 1, 1, 1))
    convolved = g.op("Conv", image, kernels, out="convolved", kernel_shape=[3, 3])
    g.output(convolved, "batch", 64, 6, 6)
    matrix = weights(192, 96) * np.resize([1, -1], 96)
    g.output(g.op("MatMul", x, matrix, out="multiplied"), "rows", 96)


def attention_mask(g: Graph) -> None:
    """Quantizes scores after the lowest f32 has been added to them, which leaves one code for all
    the real ones.
    """

    def padded(rng: np.random.Generator, shape: list[int]) -> Array:
        return np.arange(shape[1]) < rng.integers(6, shape[1], (shape[0], 1))

    x, mask = (
        g.input("x", "batch", "tokens", 96),
        g.input("attention_mask", "batch", "tokens", dtype="i8", draw=padded),
    )
    q, k, v = (g.dense(x, 96, 96) for _ in range(3))
    hidden = g.op("Sub", 1.0, g.op("Cast", g.op("Unsqueeze", mask, [1]), to=TensorProto.FLOAT))
    scores = g.op("Mul", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1])), 96**-0.5)
    shares = g.op("Softmax", g.op("Add", scores, g.op("Mul", hidden, np.finfo("f4").min)), axis=-1)
    g.output(g.dense(g.op("MatMul", shares, v), 96, 96, out="y"), "batch", "tokens", 96)


def boxes_and_scores(g: Graph) -> None:
    """Puts coordinates up to 640 and scores up to 1 on one grid, where every score is 0. Only the
    second output shows it.
    """
    h = g.op("Relu", g.conv(g.input("x", "batch", 32, 10, 10), 32, 64))
    boxes, scores = (
        g.op("Mul", g.op("Sigmoid", g.conv(h, 64, 4)), 640.0),
        g.op("Sigmoid", g.conv(h, 64, 12)),
    )
    g.output(g.op("Concat", boxes, scores, out="detections", axis=1), "batch", 16, 10, 10)
    g.output(g.op("Slice", "detections", [4], [16], [1], out="scores"), "batch", 12, 10, 10)


def ragged_blocks(g: Graph) -> None:
    """Assumes that weights come in whole pairs, or with --weights int4 in whole bytes and blocks:
    K is 203, then 131.
    """
    g.output(g.mlp(g.input("x", "rows", 203), 203, 131, 67, out="y"), "rows", 67)


CASES = [
    shared_weight,
    shared_bias,
    tied_embedding,
    gemm_layouts,
    gemm_alpha_beta,
    matmul_ranks,
    grouped_conv,
    conv_transpose,
    bias_overflow,
    residual_block,
    float_between_codes,
    squeeze_and_excite,
    saturation,
    attention_mask,
    boxes_and_scores,
    ragged_blocks,
]
