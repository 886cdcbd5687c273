"""What the jobs return: the command's JSON, with its fields as attributes.

Which fields a result has depends on its job. An SQNR of `None` is an infinite one.
"""

from types import SimpleNamespace
from typing import Any

__all__ = ["Layer", "Output", "Result", "Tensor"]


class Output(SimpleNamespace):
    """One output of a model, against the float model's."""

    fidelity: float
    sqnr: float | None
    cosine: float | None
    top1: float | None
    kld: float | None
    perplexity: float


class Layer(SimpleNamespace):
    """What became of one layer."""

    operator: str
    weights: str
    activations: str
    rotation: int
    sqnr: float | None
    reason: str | None


class Tensor(SimpleNamespace):
    """One tensor that was calibrated, quantized or compared."""

    count: int
    low: Any
    high: Any
    scale: Any
    zero_point: Any
    sqnr: float | None
    cosine: float
    clip_rate: float
    warnings: list[str]


class Result(SimpleNamespace):
    """A whole job."""

    bytes_before: int
    bytes_after: int
    speed: float | None
    speed_with_dot_products: float | None
    checked_on: str | None
    outputs: dict[str, Output]
    layers: dict[str, Layer]
    tensors: dict[str, Tensor]
    skipped: dict[str, str]
    files: dict[str, "Result"]

    def __init__(self, **fields: Any) -> None:
        kinds = {"outputs": Output, "layers": Layer, "tensors": Tensor, "files": Result}
        for field, kind in kinds.items():
            if isinstance(fields.get(field), dict):
                fields[field] = {name: kind(**record) for name, record in fields[field].items()}
        super().__init__(**fields)
