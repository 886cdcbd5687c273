import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import qcalib
from qcalib import kernels, stats

X = np.random.default_rng(0).normal(size=(6, 50, 7)).astype("f4")
UNALIGNED = np.frombuffer(b"\0" + X.tobytes(), "f4", offset=1).reshape(X.shape)
FORMS = [X, X.astype("f2"), X.astype("f8"), X.astype(">f4"), X.T, X[:, ::2], UNALIGNED]


@pytest.mark.parametrize("x", FORMS)
def test_any_layout_and_type_gives_numpys_figures(x: np.ndarray) -> None:
    exact = x.astype("f8")
    expected = (x.size, exact.min(), exact.max(), exact.mean(), exact.std(), 0)
    assert stats.summary(x) == pytest.approx(expected)
    assert stats.quantiles(x, [0.1, 0.5]) == pytest.approx(np.quantile(exact, [0.1, 0.5]))
    seen = qcalib.Collector()
    seen.observe(x)
    assert seen.range("minmax") == (exact.min(), exact.max())

    codes = kernels.quantize(x, 1 / 64, 3)
    np.testing.assert_array_equal(codes, np.clip(np.rint(exact * 64) + 3, -128, 127))
    restored = kernels.dequantize(codes, 1 / 64, 3)
    np.testing.assert_array_equal(restored, (codes - 3.0) / 64)
    sqnr = 10 * np.log10(np.square(exact).sum() / np.square(exact - restored).sum())
    assert stats.compare(x, restored).sqnr == pytest.approx(sqnr)


def test_each_channel_has_its_own_scale_and_ties_go_to_even() -> None:
    x = [[0.5, 1.0], [1.5, 5.0], [-9.0, 600.0]]
    codes = kernels.quantize(x, [1, 2], [0, 10], type="u8", axis=-1)
    assert (codes.dtype, codes.tolist()) == (np.uint8, [[0, 10], [2, 12], [0, 255]])
    assert kernels.dequantize(codes, [1, 2], [0, 10], axis=1).tolist() == [[0, 0], [2, 4], [0, 490]]
    assert kernels.quantize(2.5, 1).tolist() == 2
    assert kernels.quantize(np.zeros((0, 3)), 1).shape == (0, 3)
    assert kernels.choose_params(0, 255) == (1, -128)
    assert kernels.choose_params(-127, 3, symmetric=True) == (1, 0)
    assert stats.kld([1, 3], [3, 1]) == pytest.approx(np.log(3) / 2)


@pytest.mark.parametrize("x", [np.ones((500, 500), "f4"), np.ones((500, 500), "f2").T])
def test_a_contiguous_array_is_not_copied(x: np.ndarray) -> None:
    tracemalloc.start()
    qcalib.Collector().observe(x)
    stats.summary(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_threads_and_shards_give_the_range_of_one_pass() -> None:
    whole, shared, other = (qcalib.Collector() for _ in range(3))
    whole.observe(X)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(shared.observe, X[1:]))
    other.observe(X[0])
    shared.merge(other)
    assert shared.range("kl", symmetric=True) == whole.range("kl", symmetric=True)
    shared.merge(shared)
    assert shared.count == 2 * X.size


def test_masks_and_non_finite_values_are_counted() -> None:
    seen = qcalib.Collector()
    seen.observe([-1e9, -1.0, 2.0, np.nan])
    assert (seen.count, seen.masked, seen.non_finite) == (3, 1, 1)
    assert seen.range("minmax", skip_non_finite=True) == (-1, 2)
    assert seen.range("minmax", skip_non_finite=True, keep_masks=True) == (-1e9, 2)
    with pytest.raises(ValueError, match="finite"):
        seen.range()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: qcalib.Collector().range(), ValueError, "no "),
        (lambda: qcalib.Collector().range("best"), ValueError, "unknown method best"),
        (lambda: qcalib.Collector().observe(["text"]), TypeError, "<U4"),
        (lambda: stats.summary([1j]), TypeError, "complex"),
        (lambda: stats.compare(X, X.T), ValueError, "shapes differ"),
        (lambda: kernels.quantize(X, 0), ValueError, "scale"),
        (lambda: kernels.quantize(X, 1, 300), ValueError, "zero point"),
        (lambda: kernels.quantize(X, [1, 2], axis=0), ValueError, "or 6"),
        (lambda: kernels.dequantize(X, 1), TypeError, "float32"),
    ],
)
def test_bad_input_raises(call: Callable[[], object], error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        call()
