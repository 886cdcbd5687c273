"""A quantized model from us or from a peer, with its accuracy and what it cost to make."""

import hashlib
import json
import sys
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import fusions
import measure
import peers
from feeds import Subject
from judge import Accuracy, Judge
from options import Options


@dataclass(frozen=True)
class Entry:
    path: Path
    accuracy: Accuracy
    cpu_seconds: float
    peak_megabytes: float
    # The worst SQNR that the command itself printed, and whether it warned.
    printed: float | None = None
    warned: bool = False


def ours(options: Options, subject: Subject, judge: Judge, flags: list[str], path: Path) -> Entry:
    command = [options.qcalib, "quantize", subject.model, "-o", path, "--format", "json"]
    done = measure.run(*command, *flags, *options.extra)
    judge.validate(path)
    result = json.loads(done.stdout)
    if "--runtime" not in [*flags, *options.extra]:
        fusions.check(path, result["layers"])
    figures = [output["sqnr"] for output in result.get("outputs", {}).values()]
    printed = min((sqnr for sqnr in figures if sqnr is not None), default=None)
    cost = done.cpu_seconds, done.peak_megabytes
    return Entry(path, judge.accuracy(path), *cost, printed, "warning:" in done.stderr)


@cache
def digest(path: Path) -> str:
    """Of a file, or of a folder's files."""
    state = hashlib.sha256()
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        state.update(file.read_bytes())
    return state.hexdigest()[:24]


def peer(name: str, subject: Subject, judge: Judge, folder: Path, seed: int) -> Entry:
    """The model and its figures stay in `folder` until something that they depend on changes."""
    needs_feeds = name in peers.STATIC
    path = folder / (f"{name}-{seed}.onnx" if seed and needs_feeds else f"{name}.onnx")
    record = path.with_suffix(".json")
    known = json.loads(record.read_text()) if record.exists() and path.exists() else {}
    made_from = [version(name.split("-")[0]), digest(subject.model)]
    made_from += [digest(subject.calibration)] if needs_feeds else []
    if known.get("made_from") != made_from:
        source = subject.model if name in peers.INT4 else preprocessed(subject.model, folder)
        folder.mkdir(parents=True, exist_ok=True)
        done = measure.run(sys.executable, peers.__file__, name, source, subject.calibration, path)
        cost = float(done.stdout.split()[-1]), done.peak_megabytes
        known = {"made_from": made_from, "cost": cost}
    checked_on = f"{len(judge.feeds)} of {digest(subject.check)} in {judge.engine.__name__}"
    if checked_on not in known:
        known[checked_on] = asdict(judge.accuracy(path))
        record.write_text(json.dumps(known, indent=1))
    return Entry(path, Accuracy(**known[checked_on]), *known["cost"])


def preprocessed(model: Path, folder: Path) -> Path:
    path = folder / "float" / f"{digest(model)}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name("partial.onnx")
        peers.preprocess(model, partial)
        partial.rename(path)
    return path
