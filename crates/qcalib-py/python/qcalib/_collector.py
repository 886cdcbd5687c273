from typing import Literal

from numpy.typing import ArrayLike

from qcalib import _native
from qcalib._arrays import CodeType, floats

Method = Literal["guarded", "lp", "mse", "minmax", "kl", "percentile"]


class Collector:
    """Sums up a tensor in one pass. The order of its batches changes no range."""

    def __init__(self) -> None:
        self._seen = _native.Collector()

    def observe(self, x: ArrayLike) -> None:
        """Takes in a batch of any shape."""
        self._seen.observe(floats(x, "K"))

    def merge(self, other: "Collector") -> None:
        """Takes in all that `other` has seen."""
        self._seen.merge(other._seen)

    @property
    def count(self) -> int:
        """The number of finite values."""
        return self._seen.counts()[0]

    @property
    def masked(self) -> int:
        """The number of values that look like attention masks, such as -1e9."""
        return self._seen.counts()[1]

    @property
    def non_finite(self) -> int:
        """The number of NaNs and infinities."""
        return self._seen.counts()[2]

    def range(
        self,
        method: Method | None = None,
        *,
        symmetric: bool = False,
        type: CodeType = "i8",
        reduce_range: bool = False,
        power: float | None = None,
        percentile: float | None = None,
        keep_masks: bool = False,
        skip_non_finite: bool = False,
    ) -> tuple[float, float]:
        """The low and high ends that `method` chooses. Masks are left out unless `keep_masks`."""
        codes = type, symmetric, reduce_range
        return self._seen.range((method, power, percentile), codes, keep_masks, skip_non_finite)
