"""Scores a quantized model against the float one, on feeds that it was not calibrated on."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import engines
import feeds
import numpy as np
import onnx
from engines import Engine, Run
from feeds import Array, Feed, Subject

TIMED_ROUNDS = 12


@dataclass(frozen=True)
class Accuracy:
    # The worst output's SQNR in dB, with the runtime's default settings on this CPU.
    as_run: float
    # The same in ONNX Runtime with every fusion off. If it is higher, the kernels saturate here.
    as_meant: float
    # How often the largest value along the first output's last axis stays the largest.
    top1: float

    @property
    def sqnr(self) -> float:
        return float(np.minimum(self.as_run, self.as_meant))


def unpadded_outputs(run: Run, feed: Feed) -> list[Array]:
    mask = feed.get("attention_mask")
    if mask is None:
        return run(feed)
    return [y[mask != 0] if y.ndim == 3 and y.shape[:2] == mask.shape else y for y in run(feed)]


def files(model: Path) -> list[Path]:
    """The model's file, and those of its external data."""
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    beside = {entry.value for t in tensors for entry in t.external_data if entry.key == "location"}
    return [model, *(model.parent / name for name in sorted(beside))]


def stored_bytes(model: Path) -> int:
    return sum(file.stat().st_size for file in files(model))


def interface(path: Path) -> dict[str, object]:
    """What a model's user relies on. Weights that are also listed as inputs are no part of it."""
    model = onnx.load(path, load_external_data=False)
    weights = {tensor.name for tensor in model.graph.initializer}
    return {
        "inputs": [port for port in model.graph.input if port.name not in weights],
        "outputs": list(model.graph.output),
        "description": (model.doc_string, model.graph.doc_string),
        "version": (model.domain, model.model_version),
        "properties": {(entry.key, entry.value) for entry in model.metadata_props},
    }


class Judge:
    def __init__(
        self, subject: Subject, count: int | None = None, engine: Engine = engines.onnxruntime
    ) -> None:
        self.model, self.engine = subject.model, engine
        self.feeds = feeds.read(subject.check)[:count]

    @cached_property
    def expected(self) -> list[list[Array]]:
        run = engines.onnxruntime(self.model)
        return [unpadded_outputs(run, feed) for feed in self.feeds]

    def validate(self, path: Path) -> None:
        """Raises unless the model passes ONNX's full checker and keeps its interface."""
        onnx.checker.check_model(path, full_check=True)
        before, after = interface(self.model), interface(path)
        for part, was in before.items():
            now = after[part]
            if not (was <= now if isinstance(was, set) and isinstance(now, set) else was == now):
                raise ValueError(f"its {part} changed")

    def accuracy(self, path: Path) -> Accuracy:
        as_run, top1 = self._agreement(self.engine(path))
        return Accuracy(as_run, self._agreement(engines.onnxruntime(path, fuse=False))[0], top1)

    def size(self, path: Path) -> float:
        return stored_bytes(path) / stored_bytes(self.model)

    def speeds(self, paths: list[Path]) -> list[float]:
        """The float model's CPU time over each model's, the least of interleaved rounds."""

        def seconds(run: Run) -> float:
            start = time.process_time()
            run(self.feeds[0])
            return time.process_time() - start

        runs = [self.engine(path) for path in (self.model, *paths)]
        least = np.min([[seconds(run) for run in runs] for _ in range(TIMED_ROUNDS)], axis=0)
        return [float(least[0] / after) for after in least[1:]]

    def _agreement(self, run: Run) -> tuple[float, float]:
        signal = np.zeros(len(self.expected[0]))
        noise, same = np.full_like(signal, 1e-300), []
        for feed, expected in zip(self.feeds, self.expected, strict=True):
            found = unpadded_outputs(run, feed)
            if [(y.shape, y.dtype) for y in found] != [(y.shape, y.dtype) for y in expected]:
                raise ValueError("its outputs' shapes or types changed")
            signal += [np.square(y, dtype="f8").sum() for y in expected]
            errors = (y.astype("f8") - z for y, z in zip(expected, found, strict=True))
            noise += [np.square(error).sum() for error in errors]
            tops = [np.atleast_1d(outputs[0]).argmax(-1) for outputs in (expected, found)]
            same.append(np.ravel(tops[0] == tops[1]))
        sqnr = 10 * (np.log10(signal) - np.log10(noise))
        return float(sqnr.min()), float(np.concatenate(same).mean())
