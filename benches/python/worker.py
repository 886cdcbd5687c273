"""Runs the Python and C peers for the benchmark. `src/worker.rs` describes the protocol."""

import importlib
import json
import math
import os
import sys
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import numpy as np
from case import INPUT_TYPES, THREADS, Affine, Case, Peer

MODULES = {
    "NumPy and fast-histogram": "numpy_peers",
    "LiteRT": "litert_peers",
    "ONNX Runtime": "onnxruntime_peers",
    "XNNPACK (Debian)": "xnnpack_peers",
    "oneDNN": "onednn_peers",
    "OpenCV": "opencv_peers",
    "ggml": "ggml_peers",
}
# PyTorch has an environment of its own, and so a worker of its own.
PYTORCH_MODULES = {"PyTorch": "pytorch_peers"}

# As in `src/call.rs`.
TURN_NS = 3e6
BATCH_NS = 5e4
LEAST_BATCHES = 8
LONGEST_TURN_NS = 4e7


def best_time(run: Callable[[], Any]) -> float:
    """Runs for one turn, and returns the best time in nanoseconds per call."""
    turn, best, batches = perf_counter_ns(), math.inf, 0
    while perf_counter_ns() - turn < (LONGEST_TURN_NS if batches < LEAST_BATCHES else TURN_NS):
        count = max(int(BATCH_NS / best), 1)
        start = perf_counter_ns()
        for _ in repeat(None, count):
            run()
        best = min(best, (perf_counter_ns() - start) / count)
        batches += 1
    return best


class Contender:
    """A peer that is set up for one case and has run once."""

    def __init__(self, peer: Peer, case: Case, output: Path) -> None:
        prepare = peer.operations[case.operation]
        self.call = prepare(case)
        self.idle = prepare(case.tiny())
        self.best = self.overhead = math.inf
        np.asarray(self.call.output(self.call.run()), np.float32).tofile(output)

    def time(self) -> float:
        """Takes a turn, and returns the best time so far less the least overhead so far."""
        self.best = min(self.best, best_time(self.call.run))
        self.overhead = min(self.overhead, best_time(self.idle.run))
        return max(self.best - self.overhead, 1.0)


def import_peers() -> tuple[list[Peer], list[dict[str, Any]]]:
    """The peers that load, and an entry for each that does not."""
    peers: list[Peer] = []
    missing: list[dict[str, Any]] = []
    for name, module in (PYTORCH_MODULES if "--pytorch" in sys.argv else MODULES).items():
        try:
            peers += importlib.import_module(module).PEERS
        except (ImportError, OSError) as error:
            missing.append({"name": name, "reason": str(error)})
    return [peer for peer in peers if peer.threaded or THREADS == 1], missing


def prepare(
    peers: list[Peer], request: dict[str, Any]
) -> tuple[dict[int, Contender], list[dict[str, Any]]]:
    """Sets up the peers that have the operation. Contenders are keyed by their entry's place."""
    problem = request["problem"]
    outer, extent, inner = problem["shape"]
    a, b, out = (Affine(**problem[name]) for name in ("a", "b", "out"))
    files = [Path(file) for file in request["inputs"]]
    # Most variants are only another shape or other data.
    operation = problem["job"] if problem["job"] in INPUT_TYPES else problem["job"].split("/")[0]
    case = Case(operation, outer, extent, inner, a, b, out, files)
    contenders: dict[int, Contender] = {}
    entries: list[dict[str, Any]] = []
    able = [peer for peer in peers if case.operation in peer.operations and peer.takes(case)]
    for index, peer in enumerate(able):
        output = Path(request["folder"], f"output-{index}")
        try:
            contenders[index] = Contender(peer, case, output)
        except Exception as error:  # Each library has exceptions of its own.
            entries.append({"name": peer.name, "refusal": str(error)})
        else:
            scale = contenders[index].call.assumed_scale
            entries.append({"name": peer.name, "output": str(output), "assumed_scale": scale})
    return contenders, entries


def main() -> None:
    # Some peers print, which must not get among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    peers, missing = import_peers()
    contenders: dict[int, Contender] = {}
    for line in sys.stdin:
        request = json.loads(line)
        if "time" in request:
            print(contenders[request["time"]].time(), file=answers, flush=True)
        else:
            contenders.clear()
            contenders, entries = prepare(peers, request["prepare"])
            print(json.dumps(entries + missing), file=answers, flush=True)


if __name__ == "__main__":
    main()
