"""Our models beside the peers', in one table for each float model."""

import tempfile
from collections import defaultdict
from dataclasses import astuple
from pathlib import Path

import engines
import entries
import numpy as np
import onnx
import peers
from engines import Engine
from entries import Entry
from judge import Judge
from options import INT8_MODELS, SAMPLE, Options
from report import Report

HEADER = ["", "as run", "as meant", "top-1", "speed", "size", "CPU s", "peak MB", "printed"]
# In a line of flags, where the calibration feeds go.
FEEDS = "FEEDS"
TECHNIQUES = ["rotation", "smoothing", "gptq", "bias-correction", "row-scales", "cheap-steps"]

# What the sample must reach. Only the float model's own arithmetic may part the two SQNRs.
SAMPLE_SQNR, SAMPLE_TOP1, SAMPLE_SIZE, PRINTED_WITHIN = 25, 0.98, 0.33, 1


def int8(options: Options, report: Report) -> None:
    for name in options.models or INT8_MODELS:
        model = onnx.load(options.subject(name).model, load_external_data=False)
        rivals = [*peers.STATIC, *(peers.DYNAMIC if peers.is_transformer(model) else [])]
        hold(options, report, name, [f"--data {FEEDS} --fast", f"--data {FEEDS}", ""], rivals)


def techniques(options: Options, report: Report) -> None:
    lines = [f"--data {FEEDS}", *(f"--data {FEEDS} --without {name}" for name in TECHNIQUES)]
    for name in options.models or INT8_MODELS:
        hold(options, report, name, lines, [])


def int4(options: Options, report: Report) -> None:
    lines = ["--weights int4", f"--weights int4 --data {FEEDS}"]
    for name in options.models or ["smollm2"]:
        hold(options, report, name, lines, list(peers.INT4))


def openvino(options: Options, report: Report) -> None:
    lines = [f"--data {FEEDS} --runtime openvino"]
    for name in options.models or INT8_MODELS:
        hold(options, report, name, lines, ["nncf", "nncf-7bit"], engines.openvino)


def sample(options: Options, report: Report) -> None:
    """Holds each form of the sample to a floor, and the command's own figure to the judge's."""
    subject, rows = options.subject(SAMPLE), []
    # Few feeds, since CI runs an unoptimized build.
    judge, checks = Judge(subject, 2), sorted(subject.check.iterdir())[:2]
    data = [
        str(word) for word in ("--data", min(subject.calibration.iterdir()), "--check", *checks)
    ]
    for line in ("", "--fast", "--runtime openvino", "--runtime tensorrt"):
        with tempfile.TemporaryDirectory() as scratch, report.attempt(label := f"qcalib {line}"):
            path = Path(scratch, "int8.onnx")
            entry = entries.ours(options, subject, judge, data + line.split(), path)
            accuracy, size = entry.accuracy, judge.size(path)
            rows.append([label, *cells([entry], judge.speeds([path])[0], size)])
            # The other runtimes' kernels do not saturate, and their forms may rely on that.
            sqnr = accuracy.as_meant if "--runtime" in line else accuracy.sqnr
            gap = abs((entry.printed or np.inf) - accuracy.as_meant)
            report.require(sqnr >= SAMPLE_SQNR, f"{label}: under {SAMPLE_SQNR} dB")
            report.require(accuracy.top1 >= SAMPLE_TOP1, f"{label}: top-1 under {SAMPLE_TOP1}")
            report.require(size <= SAMPLE_SIZE, f"{label}: over {SAMPLE_SIZE} of the size")
            report.require(gap <= PRINTED_WITHIN, f"{label}: its SQNR is off by {gap:.1f} dB")
    report.table("The sample in onnxruntime", HEADER, rows)


def hold(
    options: Options,
    report: Report,
    name: str,
    lines: list[str],
    rivals: list[str],
    engine: Engine = engines.onnxruntime,
) -> None:
    """Accuracy and cost are means over the seeds. Speed and size are the first seed's."""
    seeds, judge = options.seeds or [0], Judge(options.subject(name), options.checks, engine)
    found: dict[str, list[Entry]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            subject = options.subject(name, seed)
            for index, line in enumerate(lines if options.only != "peers" else []):
                flags = [str(subject.calibration) if w == FEEDS else w for w in line.split()]
                path, label = Path(scratch, f"{index}-{seed}.onnx"), f"qcalib {line}"
                with report.attempt(f"{name}, {label}"):
                    entry = entries.ours(options, subject, judge, flags, path)
                    found[label].append(entry)
            for rival in rivals if options.only != "ours" else []:
                with report.attempt(f"{name}, {rival}", is_ours=False):
                    entry = entries.peer(rival, subject, judge, Path(options.cache, name), seed)
                    found[rival].append(entry)
        found = {label: each for label, each in found.items() if len(each) == len(seeds)}
        speeds = judge.speeds([each[0].path for each in found.values()])
        rows = [
            [label, *cells(each, speed, judge.size(each[0].path))]
            for (label, each), speed in zip(found.items(), speeds, strict=True)
        ]
    title = f"{name} in {engine.__name__}: seeds {seeds}, {len(judge.feeds)} check feeds"
    report.table(title, HEADER, rows)


def cells(each: list[Entry], speed: float, size: float) -> list[str]:
    figures = [(*astuple(e.accuracy), e.cpu_seconds, e.peak_megabytes) for e in each]
    as_run, as_meant, top1, seconds, megabytes = np.mean(figures, axis=0)
    printed = [entry.printed for entry in each if entry.printed is not None]
    notes = [f"{np.mean(printed):.2f} dB"] if printed else []
    notes += ["warns"] if any(entry.warned for entry in each) else []
    accuracy = [f"{as_run:.2f} dB", f"{as_meant:.2f} dB", f"{top1:.1%}"]
    cost = [f"{seconds:.1f}", f"{megabytes:.0f}"]
    return [*accuracy, f"{speed:.2f}x", f"{size:.3f}", *cost, ", ".join(notes)]
