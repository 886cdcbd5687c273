"""Runs and quantizes models with ONNX Runtime, on one thread."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime as ort
from engines import one_thread
from feeds import Array, Feed
from onnxruntime import quantization
from peers import Reader

from ranges.workload import Workload


def session(model: bytes) -> ort.InferenceSession:
    options = one_thread()
    # Without this, 8-bit products saturate on x86 CPUs that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def predict(workload: Workload, model: bytes) -> Array:
    """One row of results for each held-out input."""
    runner = session(model)
    rows = [workload.result(f, runner.run(None, f)[0]) for f in workload.held_out]
    return np.array(rows, "f8")


def activations(workload: Workload) -> Iterator[Feed]:
    """For each calibration input, the float tensors that a quantizer may ask about."""
    model = onnx.ModelProto()
    model.CopyFrom(workload.model)
    nodes = [node for node in model.graph.node if node.op_type != "Constant"]
    names = [name for node in nodes for name in node.output]
    if workload.operators:
        chosen = [node for node in nodes if node.op_type in workload.operators]
        wanted = {name for node in chosen for name in (*node.input, *node.output)}
        names = [name for name in names if name in wanted]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    runner = session(model.SerializeToString())
    for feed in workload.calibration:
        tensors = feed | dict(zip(names, runner.run(names, feed), strict=True))
        yield {name: x for name, x in tensors.items() if x.dtype == np.float32}


def quantize(
    workload: Workload,
    float_model: Path,
    ranges: Path,
    *,
    symmetric: bool,
    calibrator: str | None,
) -> bytes:
    """The int8 model, with weights per channel and activations from the cache `ranges`.

    If one of ONNX Runtime's calibrators is named, it writes that cache when it is absent.
    """
    extra: dict[str, object] = {"ActivationSymmetric": symmetric}
    if workload.operators:
        extra["OpTypesToExcludeOutputQuantization"] = workload.operators
    types = quantization.QuantType
    output = float_model.with_name("int8.onnx")
    # The calibrators have no option for threads, and print their progress.
    with (
        mock.patch.object(ort, "SessionOptions", one_thread),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        quantization.quantize_static(
            float_model,
            output,
            calibration_data_reader=Reader(workload.calibration) if calibrator else None,
            calibrate_method=quantization.CalibrationMethod[calibrator or "MinMax"],
            calibration_cache_path=ranges,
            per_channel=True,
            activation_type=types.QInt8 if symmetric else types.QUInt8,
            op_types_to_quantize=workload.operators,
            extra_options=extra,
        )
    return output.read_bytes()
