"""Our GGUF files beside llama.cpp's with an importance matrix, by `llama-perplexity`."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import measure
import texts
from options import ROOT, Options
from report import Report

WINDOWS = ["-c", texts.WINDOW, "-b", texts.WINDOW, "-fit", "off"]
# For each type, the model's width and the most that our divergence on news may be of the peer's.
# SmolLM2's rows of 576 are no whole blocks of a k-quant.
TYPES = {"q4_0": (576, 0.65), "iq4_nl": (576, 0.85), "q4_k_m": (768, 0.9)}
MOST_ON_OTHER_TEXT = 1.0
MOST_SIZE = 1.01
MOST_MISPRINT = 0.15


@dataclass(frozen=True)
class Peer:
    """llama.cpp's programs, on one float model. What they make of it is kept beside that."""

    programs: Path
    model: Path

    def run(self, *words: object) -> measure.Finished:
        program, *arguments = words
        return measure.run(self.programs / f"llama-{program}", *arguments)

    def remembered(self, name: str, find: Any) -> Any:
        file = self.model.with_suffix(f".{name}.json")
        if not file.exists():
            file.write_text(json.dumps(find()))
        return json.loads(file.read_text())

    def quantize(self, weights: str, text: Path) -> tuple[Path, float]:
        """The file, and the CPU time of both steps."""
        matrix, output = (self.model.with_suffix(f".{n}.gguf") for n in ("imatrix", weights))
        observe = [
            "imatrix",
            "-m",
            self.model,
            "-f",
            text,
            *WINDOWS,
            "--no-ppl",
            "-t",
            1,
            "-o",
            matrix,
        ]
        quantize = ["quantize", "--imatrix", matrix, self.model, output, weights, 1]
        seconds = self.remembered("imatrix", lambda: self.run(*observe).cpu_seconds)
        return output, seconds + self.remembered(weights, lambda: self.run(*quantize).cpu_seconds)

    def divergence(self, quantized: Path, text: Path) -> float:
        base = self.model.with_suffix(f".{text.stem}.logits")
        flags = [*WINDOWS, "-t", 1, "--no-warmup", "--kl-divergence-base", base]
        self.remembered(
            text.stem,
            lambda: self.run("perplexity", "-m", self.model, "-f", text, *flags).cpu_seconds,
        )
        done = self.run("perplexity", "-m", quantized, *flags, "--kl-divergence")
        return float(re.findall(r"Mean\s+KLD:\s+(\S+)", done.stdout + done.stderr)[0])


def types_in(file: Path) -> dict[str, int]:
    return {tensor.name: tensor.tensor_type for tensor in gguf.GGUFReader(file).tensors}


def contest(options: Options, report: Report, weights: str, scratch: Path) -> list[list[str]]:
    (width, most), source = TYPES[weights], texts.smollm2()
    folder = Path(options.cache, "gguf")
    files = texts.write_all(folder, source)
    peer, ours = Peer(Path(options.peer), folder / f"smollm2-{width}.gguf"), scratch / "ours.gguf"
    if not peer.model.exists():
        converter = ROOT / "xtask/huggingface/as_gguf.py"
        subprocess.run([sys.executable, converter, source, peer.model, str(width)], check=True)
    data = files.pop("wikipedia")
    theirs, their_seconds = peer.quantize(weights, data)
    flags = ["--data", data, "--weights", weights, "--threads", 1, *options.extra]
    done = measure.run(options.qcalib, "quantize", peer.model, "-o", ours, *flags)
    size = ours.stat().st_size / theirs.stat().st_size
    report.require(size <= MOST_SIZE, f"{weights}: {size:.3f} of llama.cpp's size")
    report.require(types_in(ours) == types_in(theirs), f"{weights}: not llama.cpp's types")
    print(
        f"{weights}: size {size:.4f}, CPU {done.cpu_seconds:.0f} s to {their_seconds:.0f} s",
        flush=True,
    )

    rows = []
    for name, text in files.items():
        own = peer.divergence(ours, text)
        other = peer.remembered(
            f"{weights}.{name}", lambda text=text: peer.divergence(theirs, text)
        )
        limit = most if name == "news" else MOST_ON_OTHER_TEXT
        report.require(own <= limit * other, f"{weights}, {name}: over {limit} of llama.cpp's")
        rows.append([weights, name, f"{own:.4f}", f"{other:.4f}", f"{own / other:.2f}", ""])
        if name == "news":
            compared = measure.run(
                options.qcalib, "compare", peer.model, ours, "--data", text, "--format", "json"
            )
            printed = json.loads(compared.stdout)["outputs"]["logits"]["kld"]
            report.require(abs(printed / own - 1) <= MOST_MISPRINT, f"{weights}: printed {printed}")
            rows[-1][-1] = f"{printed:.4f}"
    return rows


def run(options: Options, report: Report) -> None:
    for weights in options.models or TYPES:
        with tempfile.TemporaryDirectory() as scratch, report.attempt(weights):
            header = ["", "text", "our KLD", "llama.cpp's", "ratio", "as `compare` prints it"]
            report.table(weights, header, contest(options, report, weights, Path(scratch)))
