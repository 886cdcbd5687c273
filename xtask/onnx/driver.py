"""Talks to the example `driver` of qcalib-onnx, and starts it again if it dies."""

import json
import os
import re
import subprocess
import threading
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case import Case
from onnx import helper, numpy_helper

SECONDS_FOR_A_CASE = 120
# Answers that differ from a case's for a known and harmless cause. They do not count as right.
EXPLAINED = {
    "builtin: test_log1p_near_negative_one_float64": "doubles are fed as f32, which holds -1",
    "onnxruntime: test_attention_.*_qk_matmul_bias_.d_mask_causal": "masks with f32's least",
    "onnxruntime: test_(dft|stft).*": "rounding: about 1e-4 for 0, beside values in thousands",
}


class Driver:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.process = self.start()

    def start(self) -> subprocess.Popen[str]:
        capi = Path(onnxruntime.__file__).with_name("capi")
        library = next(iter([*capi.glob("libonnxruntime.*"), capi / "onnxruntime.dll"]))
        environment = os.environ | {"ORT_DYLIB_PATH": str(library)}
        pipe = subprocess.PIPE
        return subprocess.Popen([self.program], stdin=pipe, stdout=pipe, text=True, env=environment)

    def ask(self, verb: str, first: Path, second: Path) -> tuple[str, str]:
        """`ok`, `refused` or `crashed`, and the rest of the answer."""
        assert self.process.stdin and self.process.stdout
        watch = threading.Timer(SECONDS_FOR_A_CASE, self.process.kill)
        watch.start()
        print(verb, first, second, sep="\t", file=self.process.stdin, flush=True)
        status, _, rest = self.process.stdout.readline().strip().partition(" ")
        watch.cancel()
        if not status:
            code, self.process = self.process.wait(), self.start()
            return "crashed", f"exit code {code}"
        return status, rest

    def verdict(self, case: Case, runner: str) -> tuple[str, str]:
        """`right`, `wrong`, `refused` or `crashed`, and why."""
        stored = [numpy_helper.from_array(x, f"input {i}") for i, x in enumerate(case.inputs)]
        ports = [onnx.ValueInfoProto(name=tensor.name) for tensor in stored]
        model, feed = self.folder / "model.onnx", self.folder / "feed.onnx"
        onnx.save(case.model, model)
        onnx.save(helper.make_model(helper.make_graph([], "feed", [], ports, stored)), feed)
        status, rest = self.ask(runner, model, feed)
        if status != "ok":
            return status, rest
        fault = case.fault([each and np.reshape(each[1], each[0]) for each in json.loads(rest)])
        return ("wrong", fault) if fault else ("right", "")

    def tally(self, cases: Iterable[Case], runner: str, is_verbose: bool) -> Counter[str]:
        counts: Counter[str] = Counter()
        for case in cases:
            verdict, why = self.verdict(case, runner)
            for pattern, cause in EXPLAINED.items():
                if verdict == "wrong" and re.fullmatch(pattern, f"{runner}: {case.name}"):
                    verdict, why = "explained", f"{cause}: {why}"
            counts[verdict] += 1
            if verdict not in ("right", "refused") or (is_verbose and verdict != "right"):
                print(f"{runner}: {case.name}: {verdict}: {why[:200]}", flush=True)
        print(f"{runner}: of {counts.total()} cases, {dict(counts.most_common())}", flush=True)
        return counts
