"""Scores our compressed-tensors checkpoints and llm-compressor's, in transformers."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import data
import measure
import texts
import torch
from options import Options
from report import Report
from transformers import AutoModelForCausalLM, AutoTokenizer

WINDOWS, TOKENS = 8, 256
# For each type, without data and with: the most that it may multiply the perplexity by.
MOST_GROWTH = {
    ("int8", False): 1.01,
    ("fp8", False): 1.01,
    ("int4", False): 1.25,
    ("int4", True): 1.1,
}
PEER_RECIPES = ["default", "tuned"]


class Score(NamedTuple):
    perplexity: float
    kld: float


class Judge:
    """Scores in f32, on windows that are spread over a text."""

    def __init__(self, source: Path, text: str) -> None:
        ids = AutoTokenizer.from_pretrained(source)(
            text, return_tensors="pt", verbose=False
        ).input_ids
        self.windows = torch.cat([part[:, :TOKENS] for part in ids.chunk(WINDOWS, dim=1)])
        self.reference = self.predict(source)

    def predict(self, folder: Path) -> torch.Tensor:
        model, loading = AutoModelForCausalLM.from_pretrained(
            folder, dtype="float32", output_loading_info=True
        )
        if any(loading.values()):
            raise ValueError(f"the checkpoint does not fit the model: {loading}")
        with torch.no_grad():
            return model(self.windows).logits[:, :-1].flatten(0, 1).log_softmax(-1)

    def score(self, predicted: torch.Tensor) -> Score:
        surprise = torch.nn.functional.nll_loss(predicted, self.windows[:, 1:].flatten())
        kld = (self.reference.exp() * (self.reference - predicted)).sum(-1).mean()
        return Score(float(surprise.exp()), float(kld))


def weight_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.safetensors"))


def run(options: Options, report: Report) -> None:
    torch.set_num_threads(1)
    source = texts.smollm2()
    text = texts.write_all(Path(options.cache, "checkpoint"), source)["wikipedia"]
    judge = Judge(source, "\n\n".join(data.prose()))
    before = judge.score(judge.reference).perplexity
    rows = [["float", f"{before:.2f}", "1", "0", "1", "", ""]]

    def enter(name: str, output: Path, *command: object) -> Score:
        done = measure.run(*command)
        score, size = (
            judge.score(judge.predict(output)),
            weight_bytes(output) / weight_bytes(source),
        )
        figures = [
            f"{score.perplexity:.2f}",
            f"{score.perplexity / before:.3f}",
            f"{score.kld:.4f}",
        ]
        rows.append(
            [name, *figures, f"{size:.3f}", f"{done.cpu_seconds:.1f}", f"{done.peak_megabytes:.0f}"]
        )
        return score

    best = None
    for (weights, has_data), most in MOST_GROWTH.items():
        name = f"{weights} with data" if has_data else weights
        with tempfile.TemporaryDirectory() as scratch, report.attempt(name):
            flags = [
                "--weights",
                weights,
                "--threads",
                1,
                *(["--data", text] * has_data),
                *options.extra,
            ]
            best = enter(
                name, Path(scratch), options.qcalib, "quantize", source, "-o", scratch, *flags
            )
            report.require(best.perplexity <= most * before, f"{name}: over {most} times")
    for recipe in PEER_RECIPES if options.only != "ours" else []:
        name, script = (
            f"llm-compressor's GPTQ, {recipe}",
            Path(__file__).with_name("compressor.py"),
        )
        with tempfile.TemporaryDirectory() as scratch, report.attempt(name, is_ours=False):
            theirs = enter(
                name,
                Path(scratch),
                options.peer,
                script,
                source,
                text,
                scratch,
                texts.WINDOW,
                recipe,
            )
            report.require(best is not None and best.kld <= theirs.kld, f"{name} diverges less")
    header = ["", "perplexity", "over float's", "KLD", "size", "CPU s", "peak MB"]
    report.table(texts.SMOLLM2, header, rows)
