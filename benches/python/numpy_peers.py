"""NumPy and fast-histogram."""

from collections.abc import Callable
from functools import partial

import numpy as np
from case import HISTOGRAM_BINS, Array, Call, Case, Peer, buffer
from fast_histogram import histogram1d


def reduction(function: np.ufunc, case: Case) -> Call:
    out = buffer(case.reduced, case.dtype)
    return Call(partial(function.reduce, case.inputs[0], 1, None, out), np.asarray)


def index_of(method: str, case: Case) -> Call:
    return Call(
        partial(getattr(case.inputs[0], method), 1, buffer(case.reduced, np.intp)), np.asarray
    )


def wide_sum(case: Case) -> Call:
    out = buffer(case.reduced, np.int64)
    return Call(partial(np.add.reduce, case.inputs[0], 1, np.int64, out), np.asarray)


def sum_of_squares(case: Case) -> Call:
    x = case.inputs[0].ravel()
    return Call(partial(x.dot, x), np.asarray)


def add_plain(case: Case) -> Call:
    return Call(partial(np.add, *case.inputs, buffer(case.shape, case.dtype)), np.asarray)


def sparsity(case: Case) -> Call:
    x, is_zero = case.inputs[0], buffer(case.shape, np.bool_)
    return Call(lambda: np.count_nonzero(np.equal(x, 0, is_zero)) / x.size, np.asarray)


def mean_i8(case: Case) -> Call:
    run = partial(np.add.reduce, case.inputs[0], 1, np.int32, buffer(case.reduced, np.int32))
    return Call(run, lambda sums: np.rint(sums / case.extent))


def mean_std(case: Case) -> Call:
    x = case.inputs[0].ravel()

    def run() -> tuple[float, float]:
        mean = np.add.reduce(x) / x.size
        return mean, abs(x.dot(x) / x.size - mean * mean) ** 0.5

    return Call(run, np.asarray)


def cosine(case: Case) -> Call:
    a, b = (x.ravel() for x in case.inputs)
    return Call(lambda: a.dot(b) / (a.dot(a) * b.dot(b)) ** 0.5, np.asarray)


def quantile(case: Case) -> Call:
    x = case.inputs[0].ravel()
    copy, middle = buffer(x.size, x.dtype), x.size // 2

    def run() -> float:
        # Selection reorders its input, which the caller keeps.
        np.copyto(copy, x)
        copy.partition(middle)
        return copy[middle]

    return Call(run, np.asarray)


Counter = Callable[[Array, float], Array]


def histogram(count: Counter, case: Case) -> Call:
    """Finds the magnitudes and their top, as we must, and counts them."""
    x = case.inputs[0].ravel()
    magnitudes = buffer(x.size, x.dtype)

    def run() -> tuple[Array, float]:
        top = float(np.abs(x, out=magnitudes).max()) or 1.0
        return count(magnitudes, top), top

    return Call(run, lambda returned: returned[0])


def collect(count: Counter, case: Case) -> Call:
    """The same work, checked by the 99th percentile that the counts give."""

    def percentile(returned: tuple[Array, float]) -> float:
        counts, top = returned
        bins = np.searchsorted(np.cumsum(counts), 0.99 * counts.sum()) + 0.5
        return float(bins * top / HISTOGRAM_BINS)

    return Call(histogram(count, case).run, percentile)


def counting(count: Counter) -> dict[str, Callable[[Case], Call]]:
    return {"histogram": partial(histogram, count), "collect": partial(collect, count)}


PEERS = [
    Peer(
        "NumPy",
        {
            "sum_f32": partial(reduction, np.add),
            "max_f32": partial(reduction, np.maximum),
            "max_i8": partial(reduction, np.maximum),
            "min_f32": partial(reduction, np.minimum),
            "argmax_f32": partial(index_of, "argmax"),
            "argmax_i8": partial(index_of, "argmax"),
            "argmin_f32": partial(index_of, "argmin"),
            "sum_i8": wide_sum,
            "sum_i32": wide_sum,
            "sum_sqr_f32": sum_of_squares,
            "add_plain/f32": add_plain,
            "sparsity": sparsity,
            "mean_i8": mean_i8,
            "mean_std": mean_std,
            "cosine": cosine,
            "quantile": quantile,
            **counting(lambda x, top: np.histogram(x, HISTOGRAM_BINS, (0, top))[0]),
        },
    ),
    Peer("fast-histogram", counting(lambda x, top: histogram1d(x, HISTOGRAM_BINS, (0, top)))),
]
