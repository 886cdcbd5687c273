"""ONNX Runtime: models of one operator with bound buffers."""

from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from case import (
    BLOCK,
    CONVOLUTIONS,
    PROBABILITY,
    THREADS,
    Affine,
    Array,
    Call,
    Case,
    Peer,
    aligned,
    buffer,
    load,
)
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi._pybind_state import quantize_matmul_4bits

CONTRIB = "com.microsoft"

# Errors also come as exceptions, which the worker reports.
onnxruntime.set_default_logger_severity(4)


def single_node(kind: str, arguments: list[Any], out: Array, **attributes: Any) -> Call:
    """Arrays among `arguments` are inputs. Anything else is a constant or a pair of them."""
    inputs: dict[str, Array] = {}
    constants: list[Any] = []
    names: list[str] = []
    for argument in arguments:
        if isinstance(argument, Affine):
            parts = [np.float32(argument.scale), np.int8(argument.zero_point)]
        else:
            parts = [argument]
        for part in parts:
            names.append(f"x{len(names)}")
            if isinstance(part, np.ndarray):
                inputs[names[-1]] = part
            else:
                constants.append(numpy_helper.from_array(np.array(part), names[-1]))

    def port(name: str, x: Array) -> Any:
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )

    node = helper.make_node(kind, names, ["y"], **attributes)
    ports = [port(name, x) for name, x in inputs.items()]
    graph = helper.make_graph([node], kind, ports, [port("y", out)], constants)
    opsets = [
        helper.make_opsetid("", 21),
        helper.make_opsetid(CONTRIB, 1),
    ]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = THREADS, 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for name, x in inputs.items():
        binding.bind_input(name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, out.dtype.type, out.shape, out.ctypes.data)
    # The binding has only addresses, so the call must keep the arrays alive.
    arrays = [*inputs.values(), out]
    return Call(partial(session.run_with_iobinding, binding), lambda _: arrays[-1])


def reduction(kind: str, case: Case) -> Call:
    out = buffer(case.reduced, case.dtype)
    return single_node(kind, [case.inputs[0], [np.int64(1)]], out, keepdims=0)


def index_of(kind: str, case: Case) -> Call:
    return single_node(kind, case.inputs, buffer(case.reduced, np.int64), axis=1, keepdims=0)


def mean_i8(case: Case) -> Call:
    channels_last = case.inner > 1
    shape = (case.outer, case.extent, case.inner) if channels_last else (1, case.outer, case.extent)
    out = buffer((case.outer, 1, case.inner) if channels_last else (1, case.outer, 1), np.int8)
    arguments = [case.inputs[0].reshape(shape), case.a, case.a]
    return single_node(
        "QLinearGlobalAveragePool", arguments, out, domain=CONTRIB, channels_last=int(channels_last)
    )


def softmax_f32(case: Case) -> Call:
    return single_node("Softmax", case.inputs, buffer(case.shape, np.float32), axis=1)


def softmax_i8(case: Case) -> Call:
    arguments, out = [case.inputs[0], case.a, case.out], buffer(case.shape, np.int8)
    return single_node("QLinearSoftmax", arguments, out, domain=CONTRIB, axis=1, opset=13)


def quantize(case: Case) -> Call:
    return single_node("QuantizeLinear", [case.inputs[0], case.out], buffer(case.shape, np.int8))


def dequantize(case: Case) -> Call:
    return single_node("DequantizeLinear", [case.inputs[0], case.a], buffer(case.shape, np.float32))


def per_axis(kind: str, to: type, case: Case) -> Call:
    """The scales are those of our job."""
    growth = 1 + np.arange(case.extent, dtype=np.float32) / np.float32(1000)
    constants = [(np.float32(case.out.scale) * growth).data, np.zeros(case.extent, np.int8).data]
    return single_node(kind, [case.inputs[0], *constants], buffer(case.shape, to), axis=1)


def widen(case: Case) -> Call:
    return single_node("Cast", case.inputs, buffer(case.shape, np.float32), to=TensorProto.FLOAT)


def add_plain(case: Case) -> Call:
    return single_node("Add", case.inputs, buffer(case.shape, np.float32))


def binary(kind: str, case: Case) -> Call:
    (a, b), out = case.inputs, buffer(case.shape, np.int8)
    return single_node(kind, [a, case.a, b, case.b, case.out], out, domain=CONTRIB)


def quantize_i16(case: Case) -> Call:
    to = [np.float32(case.out.scale) / 256, np.int16(case.out.zero_point)]
    return single_node("QuantizeLinear", [case.inputs[0], *to], buffer(case.shape, np.int16))


def table_i8(case: Case) -> Call:
    arguments, out = [case.inputs[0], case.a, PROBABILITY], buffer(case.shape, np.int8)
    return single_node("QLinearSigmoid", arguments, out, domain=CONTRIB)


def layer(weights: Array, scales: Array, exact: bool) -> list[Any]:
    """Weights as constants. Unsigned ones are exact: signed ones saturate without VNNI.

    The option `session.x64quantprecision` makes that change at opset 13, but not at our 21.
    """
    zeros = np.zeros(len(scales), np.int8)
    if exact:
        weights, zeros = weights.view(np.uint8) ^ 128, zeros.view(np.uint8) ^ 128
    return [np.ascontiguousarray(part).data for part in (weights, scales, zeros)]


def matmul(exact: bool, case: Case) -> Call:
    """The weights are constant, so it packs them once. Their scales are those of our job."""
    m, k, n = case.outer, case.extent, case.inner
    x = load(case.files[0])[: m * k].reshape(m, k)
    weights = load(case.files[1]).view(np.int8)[: k * n].reshape(k, n)
    scales = np.float32(case.b.scale) / 16384 * (256 + np.arange(n) % 256).astype(np.float32) / 2
    a, out = ([np.float32(it.scale), np.uint8(it.zero_point + 128)] for it in (case.a, case.out))
    constants = layer(weights, scales, exact)
    return single_node("QLinearMatMul", [x, *a, *constants, *out], buffer((m, n), np.uint8))


def convolve(exact: bool, case: Case) -> Call:
    """Its fast kernels take unsigned codes, so they are moved by 128 off the clock."""
    x, weights, scales, groups = case.convolution
    a, out = ([np.float32(it.scale), np.uint8(it.zero_point + 128)] for it in (case.a, case.out))
    constants = layer(weights.transpose(0, 3, 1, 2), scales, exact)
    call = single_node(
        "QLinearConv",
        [aligned(x.view(np.uint8) ^ 128), *a, *constants, *out],
        buffer((*x.shape[:3], len(scales)), np.uint8),
        domain=CONTRIB,
        channels_last=1,
        group=groups,
        pads=[1] * 4,
    )
    return Call(call.run, lambda result: np.subtract(call.output(result), 128.0))


def int4_blocks(case: Case) -> Call:
    """The native routine behind `MatMulNBitsQuantizer`, with its outputs made beforehand."""
    rows, columns, blocks = case.extent, case.inner, case.extent // BLOCK
    codes = buffer((columns, blocks, BLOCK // 2), np.uint8)
    zeros = buffer((columns, (blocks + 1) // 2), np.uint8)
    scales = buffer((columns, blocks), np.float32)
    arguments = (codes, case.inputs[0][0], scales, zeros, BLOCK, columns, rows, False)
    return Call(
        partial(quantize_matmul_4bits, *arguments),
        lambda _: np.concatenate([codes, zeros, scales], axis=None),
    )


PEERS = [
    Peer(
        "ONNX Runtime",
        {
            "sum_f32": partial(reduction, "ReduceSum"),
            "max_f32": partial(reduction, "ReduceMax"),
            "max_i8": partial(reduction, "ReduceMax"),
            "min_f32": partial(reduction, "ReduceMin"),
            "mean_f32": partial(reduction, "ReduceMean"),
            "sum_sqr_f32": partial(reduction, "ReduceSumSquare"),
            "argmax_f32": partial(index_of, "ArgMax"),
            "argmax_i8": partial(index_of, "ArgMax"),
            "argmin_f32": partial(index_of, "ArgMin"),
            "dequantize": dequantize,
            "quantize_per_axis": partial(per_axis, "QuantizeLinear", np.int8),
            "dequantize_per_axis": partial(per_axis, "DequantizeLinear", np.float32),
            "widen/f16": widen,
            "add_plain/f32": add_plain,
            "mean_i8": mean_i8,
            "softmax_f32": softmax_f32,
            "softmax_i8": softmax_i8,
            "quantize": quantize,
            "add": partial(binary, "QLinearAdd"),
            "mul_i8": partial(binary, "QLinearMul"),
            "quantize_i16": quantize_i16,
            "table_i8": table_i8,
            "matmul_i8": partial(matmul, False),
            **dict.fromkeys(CONVOLUTIONS, partial(convolve, False)),
        },
        threaded=True,
    ),
    Peer(
        "ONNX Runtime exact",
        {
            "matmul_i8": partial(matmul, True),
            **dict.fromkeys(CONVOLUTIONS, partial(convolve, True)),
        },
        threaded=True,
    ),
    Peer("ONNX Runtime quantizer", {"int4_blocks": int4_blocks}),
]
