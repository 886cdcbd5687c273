"""Our methods beside ONNX Runtime's calibrators."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import feeds
import measure
import numpy as np
from options import Options
from report import Report

from ranges import minilm, resnet18, runtime
from ranges.scorer import Scorer
from ranges.workload import Workload

WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "resnet18": resnet18.load,
    "minilm": minilm.load,
    "minilm-padded": minilm.load_padded,
}
CALIBRATORS = ["MinMax", "Entropy", "Percentile"]
SCHEMES = {"asymmetric": [], "symmetric": ["--symmetric"]}

# The default's least lead over the best calibrator in dB: in every setting, and on average.
LEAST_LEAD, LEAST_MEAN_LEAD = -0.1, 0.3


def score(options: Options, workload: Workload) -> list[list[float]]:
    """For each scheme: the calibrators' scores, the default's, and the other methods'."""
    methods = [[], *(["--method", *method.split()] for method in options.methods)]
    with tempfile.TemporaryDirectory() as scratch:
        dump, cache = Path(scratch, "dump"), Path(scratch, "ranges.json")
        feeds.write(dump, runtime.activations(workload))
        scorer, columns = Scorer(workload, Path(options.cache, "ranges"), Path(scratch)), []
        for flags in SCHEMES.values():
            scores = [scorer.score_calibrator(name, symmetric=bool(flags)) for name in CALIBRATORS]
            for method in methods:
                output = ["-q", "--format", "onnxruntime", "-o", cache]
                measure.run(options.qcalib, "calibrate", dump, *flags, *method, *output)
                scores.append(scorer.score_cache(cache, symmetric=bool(flags)))
            columns.append(scores)
    return columns


def run(options: Options, report: Report) -> None:
    seeds = options.seeds or list(range(5))
    columns: dict[str, feeds.Array] = {}
    for name in options.models or ["resnet18", "minilm"]:
        means = np.mean([score(options, WORKLOADS[name](seed)) for seed in seeds], axis=0)
        columns |= {f"{name}, {scheme}": mean for scheme, mean in zip(SCHEMES, means, strict=True)}
    scores = np.array(list(columns.values())).T
    leads = scores[len(CALIBRATORS)] - scores[: len(CALIBRATORS)].max(axis=0)

    labels = [f"ONNX Runtime {name}" for name in CALIBRATORS]
    labels += [f"qcalib {method}" for method in ("default", *options.methods)]
    rows = [[label, *map("{:.2f}".format, row)] for label, row in zip(labels, scores, strict=True)]
    rows.append(["Default's lead", *map("{:+.2f}".format, leads)])
    report.table(f"Output SQNR in dB, mean over seeds {seeds}", ["Ranges from", *columns], rows)
    for title, lead in zip(columns, leads, strict=True):
        report.require(lead >= LEAST_LEAD, f"the default's lead on {title} is {lead:+.2f} dB")
    report.require(leads.mean() >= LEAST_MEAN_LEAD, f"the mean lead is {leads.mean():+.2f} dB")
