"""The time from a model to its ranges, and whether the two runners give the same ones."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import engines
import feeds
import measure
import onnxruntime as ort
import peers
from feeds import Subject
from options import INT8_MODELS, Options
from report import Report

RUNNERS = ["builtin", "onnxruntime"]
ROUNDS = 3
# The most that an end may differ between the runners, as a share of its range.
MOST_APART = 1e-4


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def inference(subject: Subject) -> None:
    run = engines.onnxruntime(subject.model)
    for feed in feeds.read(subject.calibration):
        run(feed)


def calibrator(subject: Subject) -> None:
    """ONNX Runtime's at its defaults, which keeps only each tensor's extremes."""
    with tempfile.TemporaryDirectory() as scratch, peers.on_one_thread():
        augmented = Path(scratch, "augmented.onnx")
        found = ort.quantization.create_calibrator(subject.model, augmented_model_path=augmented)
        found.collect_data(peers.Reader(feeds.read(subject.calibration)))
        found.compute_data()


def ours(options: Options, subject: Subject, runner: str, *flags: str) -> measure.Finished:
    line = [subject.calibration, "--model", subject.model, "--runner", runner, "--threads", 1]
    return measure.run(options.qcalib, "calibrate", *line, *flags)


def distance(options: Options, subject: Subject) -> float:
    """Between the runners, at the worst end of any tensor's range."""
    runs = (ours(options, subject, runner, "--format", "json") for runner in RUNNERS)
    first, second = (json.loads(run.stdout)["tensors"] for run in runs)
    if first.keys() != second.keys():
        raise ValueError(f"only one runner gives {sorted(first.keys() ^ second.keys())[0]}")
    return max(
        float(abs(own[end] - second[name][end]) / (own["high"] - own["low"] or 1))
        for name, own in first.items()
        for end in ("low", "high")
    )


def times(options: Options, subject: Subject) -> list[float]:
    """Of bare inference, ONNX Runtime's calibrator and each runner: the least of some rounds."""

    def one_round() -> list[float]:
        theirs = [cpu_seconds(partial(job, subject)) for job in (inference, calibrator)]
        runs = (ours(options, subject, runner, "--format", "onnxruntime") for runner in RUNNERS)
        return [*theirs, *(run.cpu_seconds for run in runs)]

    return [min(each) for each in zip(*(one_round() for _ in range(ROUNDS)), strict=True)]


def run(options: Options, report: Report) -> None:
    library = next(Path(ort.__file__).with_name("capi").glob("libonnxruntime.*"))
    os.environ["ORT_DYLIB_PATH"] = str(library)
    rows = []
    for name in options.models or INT8_MODELS:
        subject = options.subject(name)
        with report.attempt(name):
            (bare, *others), apart = times(options, subject), distance(options, subject)
            rows.append(
                [name, f"{bare:.2f}", *(f"{t / bare:.2f}x" for t in others), f"{apart:.1e}"]
            )
            report.require(apart <= MOST_APART, f"{name}: the runners are {apart:.1e} apart")
    header = ["", "inference, CPU s", "ONNX Runtime's calibrator", *RUNNERS, "runners apart"]
    report.table("From model to ranges, over ONNX Runtime's bare inference", header, rows)
