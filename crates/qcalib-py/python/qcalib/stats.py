"""Statistics of arrays, summed in float64. A NaN or an infinity is a `ValueError`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qcalib import _native
from qcalib._arrays import flat, floats

__all__ = ["Comparison", "Summary", "compare", "kld", "quantiles", "summary"]


class Summary(NamedTuple):
    size: int
    min: float
    max: float
    mean: float
    std: float
    sparsity: float


class Comparison(NamedTuple):
    sqnr: float
    cosine: float
    mse: float
    clip_rate: float


def summary(x: ArrayLike) -> Summary:
    """`std` is the population's, and `sparsity` the share of zeros."""
    return Summary(*_native.summary(floats(x, "K")))


def quantiles(x: ArrayLike, q: Iterable[float]) -> list[float]:
    """Exact quantiles, interpolated as NumPy's are by default."""
    return _native.quantiles(floats(x, "K"), list(q))


def compare(original: ArrayLike, restored: ArrayLike) -> Comparison:
    """`sqnr` is in dB. `clip_rate` is the share of `original` beyond the extremes of `restored`."""
    a, b = np.asarray(original), np.asarray(restored)
    if a.shape != b.shape:
        raise ValueError(f"the shapes differ: {a.shape} and {b.shape}")
    pair = [floats(x) if a.dtype == b.dtype else flat(x, np.float32) for x in (a, b)]
    return Comparison(*_native.compare(*pair))


def kld(p: ArrayLike, q: ArrayLike) -> float:
    """The divergence of two histograms in nats. A bin that only `q` leaves empty adds 1."""
    return _native.kld(flat(np.asarray(p), np.float32), flat(np.asarray(q), np.float32))
