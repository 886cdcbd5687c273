"""The Python side of `cargo xtask quality`, which passes a part's name and the options as JSON."""

import json
import logging
import os
import sys
from importlib import import_module

from options import Options
from report import Report

# Each part's module is imported only when it is run, since they need different packages.
PARTS = {
    "int8": ("contest", "int8"),
    "techniques": ("contest", "techniques"),
    "int4": ("contest", "int4"),
    "openvino": ("contest", "openvino"),
    "sample": ("contest", "sample"),
    "graphs": ("graphs.check", "run"),
    "prices": ("prices", "run"),
    "recipe": ("recipe", "run"),
    "calibrate": ("calibrate", "run"),
    "walkthroughs": ("walkthroughs", "run"),
    "checkpoint": ("checkpoint", "run"),
    "gguf": ("llama_cpp", "run"),
    "depth": ("depth", "run"),
    "ranges": ("ranges.contest", "run"),
}


def main(part: str, options: str) -> None:
    # No telemetry from OpenVINO and NNCF, and no idle threads in anyone's CPU time.
    os.environ.update(CI="true", NNCF_CI="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # ONNX Runtime logs the same advice on every call.
    logging.disable(logging.WARNING)
    (module, function), report = PARTS[part], Report()
    getattr(import_module(module), function)(Options(**json.loads(options)), report)
    if report.failures:
        sys.exit("\n".join(["\nFailed:", *report.failures]))


if __name__ == "__main__":
    main(*sys.argv[1:])
