"""Loads our compressed-tensors checkpoints in transformers, and measures their perplexity."""

import math
import tempfile
from pathlib import Path

import data
import measure
import torch
from huggingface_hub import snapshot_download
from options import Options
from report import Report
from transformers import AutoModelForCausalLM, AutoTokenizer
from zoo import SMOLLM2

WINDOWS, TOKENS = 8, 256
# The most that each type may multiply the perplexity by.
MOST_GROWTH = {"int8": 1.01, "fp8": 1.01, "int4": 1.25}


def perplexity(folder: Path) -> float:
    """On windows spread over the prose of Python's help, computed in f32."""
    model, loading = AutoModelForCausalLM.from_pretrained(
        folder, dtype="float32", output_loading_info=True
    )
    if any(loading.values()):
        raise ValueError(f"the checkpoint does not fit the model: {loading}")
    text = "\n\n".join(data.prose())
    ids = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt", verbose=False).input_ids
    windows = [part[:, :TOKENS] for part in ids.chunk(WINDOWS, dim=1)]
    with torch.no_grad():
        return math.exp(sum(float(model(w, labels=w).loss) for w in windows) / len(windows))


def weight_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.safetensors"))


def run(options: Options, report: Report) -> None:
    torch.set_num_threads(1)
    for name in options.models or [SMOLLM2]:
        wanted = ["*.json", "*.txt", "*.model", "model*.safetensors"]
        source = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
        before = perplexity(source)
        rows = [["float", f"{before:.2f}", "1", "1", "", ""]]
        for weights, most in MOST_GROWTH.items():
            with tempfile.TemporaryDirectory() as scratch, report.attempt(f"{name}, {weights}"):
                output = Path(scratch, weights)
                flags = ["--weights", weights, *options.extra]
                done = measure.run(options.qcalib, "quantize", source, "-o", output, *flags)
                after, size = perplexity(output), weight_bytes(output) / weight_bytes(source)
                cost = [f"{done.cpu_seconds:.1f}", f"{done.peak_megabytes:.0f}"]
                rows.append(
                    [weights, f"{after:.2f}", f"{after / before:.4f}", f"{size:.3f}", *cost]
                )
                report.require(after <= most * before, f"{name}, {weights}: over {most} times")
        report.table(name, ["", "perplexity", "over float's", "size", "CPU s", "peak MB"], rows)
