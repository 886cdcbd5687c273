"""A model with its inputs and right outputs, and how an answer is judged."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
onnxruntime.set_default_logger_severity(4)


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[Array]
    # None stands for an output that is not a tensor of plain numbers.
    outputs: list[Array | None]
    rtol: float = 1e-4
    atol: float = 1e-5

    def fault(self, found: list[Array | None]) -> str | None:
        """What is wrong with an answer, if anything."""
        for index, (ours, right) in enumerate(zip(found, self.outputs, strict=True)):
            if right is None:
                continue
            if ours is None or ours.shape != right.shape:
                return f"output {index}: {None if ours is None else ours.shape}, not {right.shape}"
            if right.dtype.kind != "f":
                agrees = ours == right
            elif right.dtype == np.float16:
                # The runners compute in f32, and the references round at every step.
                agrees = np.isclose(ours, right.astype(np.float32), 4e-3, 4e-3, equal_nan=True)
            else:
                with np.errstate(over="ignore"):
                    single = right.astype(np.float32)
                agrees = np.isclose(ours, single, self.rtol, self.atol, equal_nan=True)
            if not agrees.all():
                return f"output {index}: {ours[~agrees][:3]}, not {right[~agrees][:3]}"
        return None


def run_in_onnxruntime(model: onnx.ModelProto, inputs: list[Array]) -> list[Array | None]:
    """The outputs of the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return [each if isinstance(each, np.ndarray) else None for each in session.run(None, feed)]
