"""Quantizes each graph, and holds the result to the checker, its interface, an SQNR and a size."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import entries
import feeds
from feeds import Subject
from judge import Judge
from options import Options
from report import Report

from graphs import layers, storage
from graphs.builder import Graph

CALIBRATION_FEEDS, CHECK_FEEDS = 16, 8
LEAST_SQNR = 22
MOST_SIZE, MOST_F16_SIZE = 0.5, 0.75
LINES = ["--fast", ""]


def write(graph: Graph, folder: Path) -> Subject:
    subject = Subject.in_folder(folder)
    for into, count in ((subject.calibration, CALIBRATION_FEEDS), (subject.check, CHECK_FEEDS)):
        feeds.write(into, [graph.feed(graph.rng) for _ in range(count)])
    graph.save(subject.model)
    return subject


def check(options: Options, report: Report, case: Callable[[Graph], None]) -> list[list[str]]:
    name, rows = case.__name__, []
    case(graph := Graph(name))
    most_size = MOST_F16_SIZE if graph.dtype == "f2" else MOST_SIZE
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as elsewhere:
        subject, path = write(graph, Path(here)), Path(elsewhere, "int8.onnx")
        judge = Judge(subject)
        for line in LINES:
            flags = ["--data", str(subject.calibration), *graph.flags, *line.split()]
            with report.attempt(label := f"{name} {line}".strip()):
                try:
                    accuracy = entries.ours(options, subject, judge, flags, path).accuracy
                except RuntimeError as error:
                    if case is not storage.already_quantized or "quantized" not in str(error):
                        raise
                    rows.append([label, "refused", "", ""])
                    continue
                size = judge.size(path)
                figures = [f"{accuracy.as_run:.2f} dB", f"{accuracy.as_meant:.2f} dB"]
                rows.append([label, *figures, f"{size:.3f}"])
                report.require(accuracy.sqnr >= LEAST_SQNR, f"{label}: under {LEAST_SQNR} dB")
                report.require(size <= most_size, f"{label}: over {most_size} of the size")
    return rows


def run(options: Options, report: Report) -> None:
    cases = {case.__name__: case for case in (*layers.CASES, *storage.CASES)}
    rows = [row for name in options.models or cases for row in check(options, report, cases[name])]
    report.table("Awkward graphs in onnxruntime", ["", "as run", "as meant", "size"], rows)
