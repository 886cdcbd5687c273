"""The manual's way from our ranges through ONNX Runtime's quantizer, run word for word."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import manual
import measure
from judge import Judge, files
from options import INT8_MODELS, SAMPLE, Options
from report import Report

SAMPLE_SQNR = 25


def snippet() -> str:
    (code,) = (text for _, text in manual.blocks("files.md") if "quantize_static(" in text)
    return code


def run(options: Options, report: Report) -> None:
    rows = []
    for name in options.models or INT8_MODELS:
        subject = options.subject(name)
        with tempfile.TemporaryDirectory() as scratch, report.attempt(f"the recipe on {name}"):
            for file in files(subject.model):
                shutil.copy(file, scratch)
            with contextlib.chdir(scratch):
                flags = "--model model.onnx --format onnxruntime -o ranges.json"
                measure.run(options.qcalib, "calibrate", subject.calibration, *flags.split())
                measure.run(sys.executable, "-c", snippet())
            found = Judge(subject, options.checks).accuracy(Path(scratch, "int8.onnx"))
            rows.append([name, f"{found.as_run:.2f} dB", f"{found.as_meant:.2f} dB"])
            # The runtime's quantizer ruins some real models whatever the ranges.
            is_good = name != SAMPLE or found.as_meant >= SAMPLE_SQNR
            report.require(is_good, f"the recipe on {name}: under {SAMPLE_SQNR} dB")
    report.table("The manual's recipe for quantize_static", ["", "as run", "as meant"], rows)
