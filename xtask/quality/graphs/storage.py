"""Ways to store a model that are easy to read or write back wrongly.

Each docstring says what a careless quantizer does.
"""

import numpy as np
import onnx
from feeds import Array
from onnx import TensorProto, helper, numpy_helper

from graphs.builder import Graph, typed


def constant_nodes(g: Graph) -> None:
    """Looks for weights among the initializers only."""

    def tensor(values: Array) -> str:
        return g.op("Constant", value=numpy_helper.from_array(values.astype("f4")))

    h = g.op(
        "Conv",
        g.input("x", "batch", 32, 8, 8),
        tensor(g.weight(64, 32, 3, 3, axis=0)),
        tensor(g.bias(64)),
        kernel_shape=[3, 3],
    )
    flat = g.op("Reshape", g.op("Relu", h), g.op("Constant", value_ints=[0, 16, 144]))
    y = g.op(
        "Add",
        g.op("MatMul", flat, tensor(g.weight(144, 128))),
        g.op("Constant", value_floats=g.bias(128).tolist()),
        out="y",
    )
    g.output(y, "batch", 16, 128)


def indirect_weights(g: Graph) -> None:
    """Takes a weight behind a Transpose, a Cast or an Identity for an activation."""
    h = g.op("MatMul", g.input("x", "rows", 64), g.op("Transpose", g.weight(256, 64, axis=0)))
    h = g.op(
        "MatMul",
        g.op("Relu", h),
        g.op("Cast", g.weight(256, 256).astype("f2"), to=TensorProto.FLOAT),
    )
    g.output(
        g.op("MatMul", g.op("Relu", h), g.op("Identity", g.weight(256, 64)), out="y"), "rows", 64
    )


def initializers_as_inputs(g: Graph) -> None:
    """Asks for feeds for weights that are also listed as inputs, or removes the weights and leaves
    the inputs.
    """
    g.output(g.mlp(g.input("x", "rows", 128), 128, 192, 64, out="y"), "rows", 64)
    g.proto.input.extend(
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in g.proto.initializer
    )


def external_data(g: Graph) -> None:
    """Reads weights.bin from the wrong folder or offset, or writes a model that still points into
    it.
    """
    g.external = True
    g.output(g.mlp(g.input("x", "rows", 128), 128, 320, 64, out="y"), "rows", 64)


def opset_9(g: Graph) -> None:
    """Adds Q/DQ nodes that opset 9 lacks, or raises the opset and leaves Pad, Clip, Slice and
    Upsample as they were.
    """
    g.opset = 9
    h = g.conv(
        g.op("Pad", g.input("x", "batch", 32, 6, 6), pads=[0, 0, 1, 1] * 2, mode="reflect"), 32, 64
    )
    h = g.op("Slice", g.op("Clip", h, min=0.0, max=2.0), starts=[8], ends=[56], axes=[1])
    g.output(
        g.conv(g.op("Upsample", h, [1.0, 1, 2, 2], mode="nearest"), 48, 32, out="y"),
        "batch",
        32,
        16,
        16,
    )


def opset_11_softmax(g: Graph) -> None:
    """Raises the opset to 13 for per-channel scales. Below 13, this Softmax runs over the last two
    axes as one.
    """
    g.opset = 11
    g.output(
        g.op("Softmax", g.mlp(g.input("x", "rows", 4, 128), 128, 256, 8), out="y", axis=1),
        "rows",
        4,
        8,
    )


def float16(g: Graph) -> None:
    """Mixes f32 scales into an f16 graph, or changes the types of its inputs and outputs."""
    g.dtype = "f2"
    g.output(g.mlp(g.input("x", "rows", 192), 192, 256, 96, out="y"), "rows", 96)


def subgraphs(g: Graph) -> None:
    """Removes, renames or rescales a weight or a value that the body of an If or a Loop still
    uses.
    """
    x, w, inner = (
        g.input("x", "rows", 96),
        g.constant(g.weight(96, 96)),
        g.constant(g.weight(96, 96)),
    )
    h = g.op("MatMul", x, w)
    then, other, body = Graph("then"), Graph("else"), Graph("body")
    then.output(then.op("MatMul", h, w), "rows", 96)
    other.output(other.op("MatMul", other.op("Relu", h), inner), "rows", 96)
    body.proto.input.extend(
        [typed("step", "i8", ()), typed("go", "?", ()), typed("state", "f4", ("rows", 96))]
    )
    body.output(body.op("Identity", "go"), dtype="?")
    body.output(body.op("Add", body.op("Tanh", body.op("MatMul", "state", inner)), h), "rows", 96)
    flag = g.input("flag", dtype="?", draw=lambda rng, shape: rng.random(shape) < 0.5)
    chosen = g.op("If", flag, then_branch=then.proto, else_branch=other.proto)
    g.output(
        g.dense(g.op("Loop", np.int64(3), True, chosen, body=body.proto), 96, 64, out="y"),
        "rows",
        64,
    )


def name_collisions(g: Graph) -> None:
    """Makes up names that are taken, or tells nodes apart by name: two have none, and one has a
    tensor's.
    """
    h = g.op(
        "MatMul",
        g.input("x", "rows", 128),
        g.constant(g.weight(128, 128), "w"),
        out="x_quantized",
        name="",
    )
    h = g.op(
        "Mul",
        h,
        g.constant(g.rng.uniform(0.5, 1.5, 128), "w_scale"),
        out="x_scale",
        name="x_QuantizeLinear",
    )
    h = g.op(
        "Add",
        h,
        g.constant(g.bias(128), "w_zero_point"),
        out="x_zero_point",
        name="w_DequantizeLinear",
    )
    h = g.op(
        "MatMul", h, g.constant(g.weight(128, 128), "w_quantized"), out="w_dequantized", name=""
    )
    g.output(
        g.op(
            "MatMul", h, g.constant(g.weight(128, 64), "w_scale_1"), out="x_dequantized", name="w"
        ),
        "rows",
        64,
    )


def metadata(g: Graph) -> None:
    """Loses doc strings, properties and the model's version, or fixes symbolic dimensions at the
    sizes it saw.
    """
    g.output(
        g.mlp(g.input("x", "batch", "tokens", 128), 128, 192, 64, out="y"), "batch", "tokens", 64
    )
    g.extras = onnx.ModelProto(doc_string="Tags each token.", domain="org.example", model_version=7)
    helper.set_model_props(
        g.extras, {"labels": "{0: 'café', 1: '猫'}", "license": "Apache-2.0", "empty": ""}
    )
    g.proto.doc_string, g.proto.input[0].doc_string, g.proto.output[0].doc_string = (
        "Two layers.",
        "Embeddings.",
        "Logits.",
    )


def already_quantized(g: Graph) -> None:
    """Quantizes codes, scales or Q/DQ pairs a second time. It is also right to refuse the model
    and say why.
    """
    w, grid = g.weight(128, 128), (g.constant(8 / 255), g.constant(np.uint8(128)))
    scale = np.abs(w).max(0) / 63
    x = g.op("DequantizeLinear", g.op("QuantizeLinear", g.input("x", "rows", 128), *grid), *grid)
    h = g.op(
        "MatMul",
        x,
        g.op(
            "DequantizeLinear", np.rint(w / scale).astype("i1"), scale, np.zeros(128, "i1"), axis=1
        ),
    )
    g.output(g.dense(g.op("Relu", h), 128, 96, out="y"), "rows", 96)


CASES = [
    constant_nodes,
    indirect_weights,
    initializers_as_inputs,
    external_data,
    opset_9,
    opset_11_softmax,
    float16,
    subgraphs,
    name_collisions,
    metadata,
    already_quantized,
]
