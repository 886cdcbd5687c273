"""Holds what ONNX Runtime makes of our model, once it has optimized it, to what we planned."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import engines
import onnx
import onnxruntime as ort

INTEGER_PRODUCTS = ["MatMulInteger", "MatMulIntegerToFloat"]


def nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def optimized(path: Path) -> onnx.GraphProto:
    with tempfile.TemporaryDirectory() as scratch:
        options = engines.one_thread()
        options.optimized_model_filepath = str(Path(scratch, "optimized.onnx"))
        ort.InferenceSession(path, options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath, load_external_data=False).graph


def check(path: Path, layers: dict[str, Any]) -> None:
    """Raises unless just the layers that we say are in integers are, and all weights are ready."""
    graph = optimized(path)
    found = Counter(node.op_type for node in nodes(graph))
    planned = Counter(
        "Conv" if layer["operator"] == "Conv" else "product"
        for layer in layers.values()
        if layer["activations"] == "int8"
    )
    run = {"Conv": found["QLinearConv"], "product": sum(found[name] for name in INTEGER_PRODUCTS)}
    if planned != Counter(run):
        raise ValueError(f"in integers are {run}, where {dict(planned)} were planned")
    stored = {tensor.name for tensor in graph.initializer}
    for node in nodes(graph):
        if node.op_type in ("Cast", "DequantizeLinear") and node.input[0] in stored:
            raise ValueError(f"{node.input[0]} is restored in every run")
