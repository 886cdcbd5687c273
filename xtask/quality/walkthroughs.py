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


def bring_data() -> None:
    """What the pages leave to their reader: photos and sentences, and others to check on."""
    rng = np.random.default_rng(0)
    for split, prefix in (("calibration", ""), ("check", "more-")):
        (photos := Path(f"{prefix}photos")).mkdir()
        for index in range(SAMPLES):
            data.crop(split, index, rng, 256).save(photos / f"{index}.jpg", quality=95)
        lines = (data.paragraph(split, rng) for _ in range(SAMPLES))
        Path(f"{prefix}sentences.txt").write_text("\n".join(lines), "utf-8")


def run(options: Options, report: Report) -> None:
    interpreters = {"sh": ["sh", "-exc"], "python": [sys.executable, "-c"]}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        bring_data()
        Path("qcalib").symlink_to(options.qcalib)
        path = os.pathsep.join([scratch, str(Path(sys.executable).parent), os.environ["PATH"]])
        for page in PAGES:
            for language, code in manual.blocks(page):
                if language in interpreters:
                    with report.attempt(page):
                        command = [*interpreters[language], code]
                        subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
