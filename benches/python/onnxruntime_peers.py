"""ONNX Runtime: models of one operator with bound buffers, and its entropy calibrator."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from case import HISTOGRAM_BINS, Affine, Array, Call, Case, Peer, buffer
from onnx import helper, numpy_helper
from onnxruntime.quantization.calibrate import HistogramCollector
from safetensors.numpy import load_file

CONTRIB = "com.microsoft"
QUANTIZED_BINS = 128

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
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for name, x in inputs.items():
        binding.bind_input(name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, out.dtype.type, out.shape, out.ctypes.data)
    return Call(partial(session.run_with_iobinding, binding), lambda _: out)


def reduction(kind: str, case: Case) -> Call:
    out = buffer(case.reduced, case.dtype)
    return single_node(kind, [case.inputs[0], [np.int64(1)]], out, keepdims=0)


def argmax(case: Case) -> Call:
    return single_node("ArgMax", case.inputs, buffer(case.reduced, np.int64), axis=1, keepdims=0)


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


def add(case: Case) -> Call:
    (a, b), out = case.inputs, buffer(case.shape, np.int8)
    return single_node("QLinearAdd", [a, case.a, b, case.b, case.out], out, domain=CONTRIB)


def entropy_collector(tensors: dict[str, list[Array]]) -> Any:
    collector = HistogramCollector("entropy", True, HISTOGRAM_BINS, QUANTIZED_BINS, 100, "same")
    collector.collect(tensors)
    return collector


def kl_search(case: Case) -> Call:
    """The search alone. Its output is its threshold in bins of ours."""
    x = case.inputs[0]
    collector = entropy_collector({"x": [x]})
    search = partial(collector.get_entropy_threshold, collector.histogram_dict["x"], QUANTIZED_BINS)
    return Call(search, lambda ends: np.abs(ends).max() / np.abs(x).max() * HISTOGRAM_BINS)


def calibrate(case: Case) -> Call:
    """Histograms and searches for a dump, whose files are read off the clock."""
    tensors = defaultdict(list)
    for file in case.files:
        for name, x in load_file(file).items():
            tensors[name].append(x)
    return Call(
        lambda: entropy_collector(tensors).compute_collection_result(),
        lambda ranges: [np.abs(ranges[name][:2]).max() for name in sorted(ranges)],
    )


PEERS = [
    Peer(
        "ONNX Runtime",
        {
            "sum_f32": partial(reduction, "ReduceSum"),
            "max_f32": partial(reduction, "ReduceMax"),
            "max_i8": partial(reduction, "ReduceMax"),
            "argmax_f32": argmax,
            "mean_i8": mean_i8,
            "softmax_f32": softmax_f32,
            "softmax_i8": softmax_i8,
            "quantize": quantize,
            "add": add,
        },
    ),
    Peer("ONNX Runtime", {"kl_search": kl_search, "calibrate": calibrate}, subtract_overhead=False),
]
