"""Runs every `sh` and `python` block of the manual's walkthroughs, in order, in an empty folder."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import data
import manual
import numpy as np
from options import Options
from report import Report

PAGES = ["walkthroughs.md", "accuracy.md"]
SAMPLES = 32
CLIPS = 8


def bring_data() -> None:
    """What the pages leave to their reader: photos, sentences and speech. That needs espeak-ng."""
    rng = np.random.default_rng(0)
    for split, prefix in (("calibration", ""), ("check", "more-")):
        (photos := Path(f"{prefix}photos")).mkdir()
        for index in range(SAMPLES):
            data.crop(split, index, rng, 256).save(photos / f"{index}.jpg", quality=95)
        lines = (data.paragraph(split, rng) for _ in range(SAMPLES))
        Path(f"{prefix}sentences.txt").write_text("\n".join(lines), "utf-8")
    Path("speech").mkdir()
    for index in range(CLIPS):
        words = " ".join(data.paragraph("calibration", rng).split()[:16])
        subprocess.run(["espeak-ng", "-w", f"speech/{index}.wav", "--", words], check=True)


def run(options: Options, report: Report) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        bring_data()
        Path("qcalib").symlink_to(options.qcalib)
        for page in PAGES:
            for language, code in manual.blocks(page):
                python = options.peer if "optimum" in code else sys.executable
                path = os.pathsep.join([scratch, str(Path(python).parent), os.environ["PATH"]])
                if interpreter := {"sh": ["sh", "-exc"], "python": [python, "-c"]}.get(language):
                    with report.attempt(page):
                        environment = os.environ | {"PATH": path}
                        subprocess.run([*interpreter, code], env=environment, check=True)
