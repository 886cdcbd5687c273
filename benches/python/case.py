"""What a peer is asked to do, and what it hands back."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

# Of the peers that are `threaded`.
THREADS = int(os.environ.get("BENCH_THREADS", "1"))
ALIGNMENT = 64
HISTOGRAM_BINS = 2048
BLOCK = 32
BLOCKED = {"q8_0", "q4_0", "mxfp4", "q4_0/decode", "int4_blocks"}
CONVOLUTIONS = ["conv_i8", "depthwise_i8"]
# Where the name does not end in `_i8`, and the type is not f32. NumPy holds bf16 as its bits.
INPUT_TYPES: dict[str, DTypeLike] = {
    **dict.fromkeys(["add", "requantize", "fp8_decode", "add_plain/i8"], np.int8),
    **dict.fromkeys(["dequantize", "dequantize_per_axis"], np.int8),
    "widen/f16": np.float16,
    **dict.fromkeys(["narrow/f16", "add_plain/f32", "q4_0/decode"], np.float32),
    "widen/bf16": np.int16,
    "sum_i32": np.int32,
}


def buffer(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """An aligned array, with spare bytes at the end since XNNPACK reads past it."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned(values: Array) -> Array:
    """A copy of `values` in a `buffer`."""
    copy = buffer(values.shape, values.dtype)
    copy[...] = values
    return copy


@cache
def load(file: Path) -> Array:
    return aligned(np.fromfile(file, np.uint8))


class Affine(NamedTuple):
    scale: float
    zero_point: int


class Convolution(NamedTuple):
    """An image and weights whose channels come last, and a scale for each output's weights."""

    x: Array
    weights: Array
    scales: Array
    groups: int


# The output of a sigmoid.
PROBABILITY = Affine(1 / 256, -128)


@dataclass(frozen=True)
class Case:
    """The Rust `Problem`, with the files of its inputs."""

    operation: str
    outer: int
    extent: int
    inner: int
    a: Affine
    b: Affine
    out: Affine
    files: list[Path]

    @property
    def shape(self) -> tuple[int, ...]:
        """The inputs' shape. Operations work along axis 1."""
        return (self.outer, self.extent) + ((self.inner,) if self.inner > 1 else ())

    @property
    def reduced(self) -> tuple[int, ...]:
        """The shape without axis 1."""
        return self.shape[:1] + self.shape[2:]

    @property
    def dtype(self) -> np.dtype[Any]:
        usual = np.int8 if self.operation.endswith("_i8") else np.float32
        return np.dtype(INPUT_TYPES.get(self.operation, usual))

    @property
    def inputs(self) -> list[Array]:
        if self.operation in CONVOLUTIONS:
            return [self.convolution.x]
        count = self.outer * self.extent * self.inner
        return [load(file).view(self.dtype)[:count].reshape(self.shape) for file in self.files]

    @property
    def convolution(self) -> Convolution:
        """The operands of our job."""
        side, depth, outputs = math.isqrt(self.outer), self.extent, self.inner
        groups = outputs if self.operation == "depthwise_i8" else 1
        x, weights = (load(file).view(np.int8) for file in self.files)
        steps = (256 + np.arange(outputs) % 256).astype(np.float32)
        return Convolution(
            x[: self.outer * depth // 9 * groups].reshape(1, side, side, -1),
            weights[: outputs * depth].reshape(outputs, 3, 3, -1),
            steps / (8192 * math.isqrt(depth)),
            groups,
        )

    def tiny(self) -> "Case":
        """The same call on next to no data. Its time is the cost of calling."""
        if self.operation in CONVOLUTIONS:
            return replace(self, outer=1, extent=9, inner=2)
        extent = BLOCK if self.operation in BLOCKED else 64 if "pool" in self.operation else 2
        return replace(self, outer=1, extent=extent, inner=min(self.inner, 2))


@dataclass(frozen=True)
class Call:
    """A prepared call. `output` gets what `run` returned, and is off the clock."""

    run: Callable[[], Any]
    output: Callable[[Any], ArrayLike]
    assumed_scale: float | None = None


class Peer(NamedTuple):
    """A library, and how to set up each operation that it has."""

    name: str
    operations: dict[str, Callable[[Case], Call]]
    takes: Callable[[Case], bool] = lambda _: True
    threaded: bool = False
