"""The runtimes that run a model, each on one thread."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime as ort
from feeds import Array, Feed
from onnxruntime import SessionOptions

Run = Callable[[Feed], list[Array]]
Engine = Callable[[Path], Run]


def one_thread() -> SessionOptions:
    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return options


def onnxruntime(path: Path, *, fuse: bool = True) -> Run:
    options = one_thread()
    if not fuse:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def openvino(path: Path) -> Run:
    from openvino import Core

    # Left to itself, it runs float layers in bf16 on the CPUs that have it.
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    model = Core().compile_model(path, "CPU", settings)
    return lambda feed: list(model(feed).to_tuple())
