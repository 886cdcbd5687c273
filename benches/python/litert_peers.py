"""LiteRT with and without XNNPACK, on models of one operator."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from case import CONVOLUTIONS, PROBABILITY, THREADS, Affine, Array, Call, Case, Peer

Types = schema.TensorType


class Port(NamedTuple):
    """An input or output. Quantized ones are int8."""

    shape: tuple[int, ...]
    affine: Affine | None = None
    type: int = Types.FLOAT32


class Constant(NamedTuple):
    """An input that the model holds. If quantized, it has a scale for each index of `axis`."""

    values: Array
    scales: Array | None = None
    axis: int = 0


class Operator(NamedTuple):
    name: str
    inputs: list[Port]
    output: Port
    options_name: str
    options: dict[str, Any]
    constants: tuple[Constant, ...] = ()


AXIS_1 = (Constant(np.array([1], np.int32)),)


def reducer(name: str, quantized: bool, case: Case) -> Operator:
    affine = case.a if quantized else None
    output = Port(case.reduced, affine)
    return Operator(name, [Port(case.shape, affine)], output, "ReducerOptions", {}, AXIS_1)


def argmax(case: Case) -> Operator:
    output, options = Port(case.reduced, type=Types.INT32), {"outputType": Types.INT32}
    return Operator("ARG_MAX", [Port(case.shape)], output, "ArgMaxOptions", options, AXIS_1)


def softmax(quantized: bool, case: Case) -> Operator:
    x, y = (Port(case.shape, affine if quantized else None) for affine in (case.a, case.out))
    return Operator("SOFTMAX", [x], y, "SoftmaxOptions", {"beta": 1.0})


def quantize(quantized: bool, case: Case) -> Operator:
    x = Port(case.shape, case.a if quantized else None)
    return Operator("QUANTIZE", [x], Port(case.shape, case.out), "QuantizeOptions", {})


def dequantize(case: Case) -> Operator:
    return Operator("DEQUANTIZE", [Port(case.shape, case.a)], Port(case.shape), "", {})


def add_plain(case: Case) -> Operator:
    return Operator("ADD", [Port(case.shape)] * 2, Port(case.shape), "AddOptions", {})


def binary(name: str, case: Case) -> Operator:
    a, b, out = (Port(case.shape, affine) for affine in (case.a, case.b, case.out))
    return Operator(name.upper(), [a, b], out, f"{name}Options", {})


def sigmoid(case: Case) -> Operator:
    return Operator("LOGISTIC", [Port(case.shape, case.a)], Port(case.shape, PROBABILITY), "", {})


def pool(name: str, case: Case) -> Operator:
    """Windows of 3×3, two apart, over rows of pixels with 64 channels."""
    height, width = case.outer, case.extent // 64
    x = Port((1, height, width, 64), case.a)
    y = Port((1, (height + 1) // 2, (width + 1) // 2, 64), case.a)
    options = {"strideW": 2, "strideH": 2, "filterWidth": 3, "filterHeight": 3}
    return Operator(name, [x], y, "Pool2DOptions", options | {"padding": schema.Padding.SAME})


def convolve(case: Case) -> Operator:
    x, weights, scales, groups = case.convolution
    ports = [Port(x.shape, case.a)], Port((*x.shape[:3], len(scales)), case.out)
    bias = Constant(np.zeros(len(scales), np.int32), scales * np.float32(case.a.scale))
    options = {"strideW": 1, "strideH": 1, "padding": schema.Padding.SAME}
    if groups == 1:
        constants = Constant(weights, scales), bias
        return Operator("CONV_2D", *ports, "Conv2DOptions", options, constants)
    constants = Constant(weights.transpose(3, 1, 2, 0), scales, 3), bias
    options |= {"depthMultiplier": 1}
    return Operator("DEPTHWISE_CONV_2D", *ports, "DepthwiseConv2DOptions", options, constants)


OPERATORS: dict[str, Callable[[Case], Operator]] = {
    "sum_f32": partial(reducer, "SUM", False),
    "max_f32": partial(reducer, "REDUCE_MAX", False),
    "min_f32": partial(reducer, "REDUCE_MIN", False),
    "mean_f32": partial(reducer, "MEAN", False),
    "dequantize": dequantize,
    "add_plain/f32": add_plain,
    "max_i8": partial(reducer, "REDUCE_MAX", True),
    "mean_i8": partial(reducer, "MEAN", True),
    "argmax_f32": argmax,
    "softmax_f32": partial(softmax, False),
    "softmax_i8": partial(softmax, True),
    "quantize": partial(quantize, False),
    "requantize": partial(quantize, True),
    "add": partial(binary, "Add"),
    "mul_i8": partial(binary, "Mul"),
    "table_i8": sigmoid,
    "average_pool_i8": partial(pool, "AVERAGE_POOL_2D"),
    "max_pool_i8": partial(pool, "MAX_POOL_2D"),
    **dict.fromkeys(CONVOLUTIONS, convolve),
}


def tensor(port: Port) -> Any:
    if port.affine is None:
        return schema.TensorT(shape=list(port.shape), type=port.type)
    scale, zero_point = port.affine
    quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    return schema.TensorT(shape=list(port.shape), type=Types.INT8, quantization=quantization)


def model(operator: Operator) -> bytes:
    tensors = [tensor(port) for port in operator.inputs]
    inputs = list(range(len(tensors)))
    buffers = [schema.BufferT()]
    for values, scales, axis in operator.constants:
        kind = getattr(Types, values.dtype.name.upper())
        tensors.append(schema.TensorT(shape=list(values.shape), type=kind, buffer=len(buffers)))
        buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
        if scales is not None:
            tensors[-1].quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=[0] * len(scales), quantizedDimension=axis
            )
    output = len(tensors)
    node = schema.OperatorT(inputs=list(range(output)), outputs=[output])
    if operator.options_name:
        node.builtinOptionsType = getattr(schema.BuiltinOptions, operator.options_name)
        node.builtinOptions = getattr(schema, operator.options_name + "T")(**operator.options)
    tensors.append(tensor(operator.output))
    code = getattr(schema.BuiltinOperator, operator.name)
    content = schema.ModelT(
        version=3,
        operatorCodes=[
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        ],
        subgraphs=[
            schema.SubGraphT(tensors=tensors, inputs=inputs, outputs=[output], operators=[node])
        ],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(content.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def prepare(resolver: Any, case: Case) -> Call:
    interpreter = Interpreter(
        model_content=model(OPERATORS[case.operation](case)),
        num_threads=THREADS,
        experimental_op_resolver_type=resolver,
    )
    interpreter.allocate_tensors()
    for port, values in zip(interpreter.get_input_details(), case.inputs, strict=True):
        interpreter.set_tensor(port["index"], values.reshape(port["shape"]))
    output = interpreter.get_output_details()[0]["index"]
    return Call(interpreter.invoke, lambda _: interpreter.get_tensor(output))


def peer(name: str, resolver: Any, operations: Iterable[str]) -> Peer:
    return Peer(name, dict.fromkeys(operations, partial(prepare, resolver)), threaded=True)


PEERS = [
    peer("XNNPACK (LiteRT)", OpResolverType.AUTO, OPERATORS),
    peer("LiteRT", OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OPERATORS),
    # Of the optimized kernels, only that of quantize is inexact.
    peer("LiteRT reference", OpResolverType.BUILTIN_REF, ["quantize"]),
]
