"""What the scorer needs to know about a model."""

from collections.abc import Callable
from dataclasses import dataclass

import onnx
from feeds import Array, Feed

CALIBRATION_SAMPLES = 32
HELD_OUT_SAMPLES = 256


@dataclass(frozen=True)
class Workload:
    """A float model, inputs to calibrate it on, and other inputs to judge it on."""

    model: onnx.ModelProto
    calibration: list[Feed]
    held_out: list[Feed]
    # From a feed and the model's first output to the vector that is scored.
    result: Callable[[Feed, Array], Array]
    # If given, only the inputs of these operators are quantized.
    operators: list[str] | None = None
