"""Floats to 8-bit codes and back. A code q stands for scale * (q - zero_point)."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from qcalib import _native
from qcalib._arrays import CodeType, flat, floats

__all__ = ["choose_params", "dequantize", "quantize"]

_TYPES = {"i8": np.int8, "u8": np.uint8}


def choose_params(
    low: float,
    high: float,
    *,
    symmetric: bool = False,
    type: CodeType = "i8",
    reduce_range: bool = False,
) -> tuple[float, int]:
    """The scale and zero point of a range."""
    return _native.choose_params(low, high, (type, symmetric, reduce_range))


def quantize(
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    *,
    type: CodeType = "i8",
    axis: int | None = None,
) -> NDArray[Any]:
    """Rounds ties to even and saturates, as ONNX does. With `axis`, each index has a scale."""
    if type not in _TYPES:
        raise ValueError(f"unknown type {type}: expected i8 or u8")
    x = np.asarray(x)
    codes = np.empty(x.shape, _TYPES[type])
    _native.quantize(floats(x), _affine(x, scale, zero_point, axis), codes.ravel())
    return codes


def dequantize(
    codes: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0, *, axis: int | None = None
) -> NDArray[np.float32]:
    """The float32 values that int8 or uint8 codes stand for."""
    codes = np.asarray(codes)
    if codes.dtype.type not in _TYPES.values():
        raise TypeError(f"expected int8 or uint8 codes, found {codes.dtype}")
    restored, affine = np.empty(codes.shape, np.float32), _affine(codes, scale, zero_point, axis)
    _native.dequantize(flat(codes, codes.dtype), affine, restored.ravel())
    return restored


def _affine(
    x: NDArray[Any], scale: ArrayLike, zero_point: ArrayLike, axis: int | None
) -> tuple[tuple[int, ...], int | None, list[tuple[float, int]]]:
    axis = None if axis is None else normalize_axis_index(axis, x.ndim)
    count = 1 if axis is None else x.shape[axis]
    if not {np.size(scale), np.size(zero_point)} <= {1, count}:
        raise ValueError(f"expected one scale and zero point, or {count} along axis={axis}")
    each = [np.broadcast_to(np.ravel(values), count).tolist() for values in (scale, zero_point)]
    return x.shape, axis, list(zip(*each, strict=True))
