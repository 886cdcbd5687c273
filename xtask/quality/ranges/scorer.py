"""Scores ranges by the int8 model that they give, and remembers every slow step."""

import hashlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnxruntime as ort
from feeds import Feed

from ranges import runtime
from ranges.workload import Workload


def digest(parts: Iterable[bytes]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    return state.hexdigest()[:24]


def feed_bytes(feeds: list[Feed]) -> list[bytes]:
    return [x.tobytes() for feed in feeds for x in feed.values()]


def remembered(path: Path, compute: Callable[[], bytes]) -> bytes:
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.write_bytes(compute())
        partial.replace(path)
    return path.read_bytes()


class Scorer:
    """Files in the store are named by a hash of all that they depend on."""

    def __init__(self, workload: Workload, store: Path, scratch: Path) -> None:
        self.workload = workload
        model = workload.model.SerializeToString()
        held_out = feed_bytes(workload.held_out)
        self.store = store / digest([ort.__version__.encode(), model, *held_out])
        self.store.mkdir(parents=True, exist_ok=True)
        self.float_model = scratch / "float.onnx"
        self.float_model.write_bytes(model)

        def float_results() -> bytes:
            buffer = io.BytesIO()
            np.save(buffer, runtime.predict(workload, model))
            return buffer.getvalue()

        saved = remembered(self.store / "float.npy", float_results)
        self.expected = np.load(io.BytesIO(saved))

    def score_cache(self, ranges: Path, *, symmetric: bool) -> float:
        """The output's SQNR in dB with the ranges of a calibration cache."""
        return self._score(digest([ranges.read_bytes()]), ranges, symmetric, None)

    def score_calibrator(self, calibrator: str, *, symmetric: bool) -> float:
        """The same for one of ONNX Runtime's calibrators, whose ranges serve both schemes."""
        key = f"{calibrator}-{digest(feed_bytes(self.workload.calibration))}"
        return self._score(key, self.store / f"{key}.json", symmetric, calibrator)

    def _score(self, key: str, ranges: Path, symmetric: bool, calibrator: str | None) -> float:
        def quantize_and_run() -> bytes:
            model = runtime.quantize(
                self.workload,
                self.float_model,
                ranges,
                symmetric=symmetric,
                calibrator=calibrator,
            )
            # Different calibrators often give the very same model.
            path = self.store / f"model-{digest([model])}.sqnr"
            return remembered(path, lambda: str(self._sqnr(model)).encode())

        scheme = "symmetric" if symmetric else "asymmetric"
        return float(remembered(self.store / f"{key}-{scheme}.sqnr", quantize_and_run))

    def _sqnr(self, model: bytes) -> float:
        error = self.expected - runtime.predict(self.workload, model)
        return float(10 * np.log10((self.expected**2).sum() / (error**2).sum()))
