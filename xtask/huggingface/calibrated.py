"""Reads back what we write for a language model, with transformers and with ggml's Python code.

A name is a value of `--weights`.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gguf
import numpy as np
import torch
from as_gguf import convert
from decoders import save_tiny
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

CHECKPOINT_TYPES = ["int8", "int4", "fp8"]
GGUF_TYPES = ["q8_0", "q4_0", "iq4_nl", "q4_k_m"]
TEXT = " ".join(topics["execmodel"].encode("ascii", "ignore").decode().split())
DATA, CHECK = TEXT[:400], TEXT[400:520]


def quantize(program: str, *arguments: object) -> Any:
    line = [program, "quantize", "--quiet", "--format", "json", *map(str, arguments)]
    return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)


def checkpoint_is_as_printed(program: str, weights: str, scratch: Path) -> bool:
    """Qwen2 has biases, which scaling must change too."""
    source, output = scratch / "qwen2", scratch / weights
    save_tiny("qwen2", source, dtype=torch.bfloat16)
    for name, text in {"data.txt": DATA, "check.txt": CHECK}.items():
        (scratch / name).write_text(text)
    texts = ["--data", scratch / "data.txt", "--check", scratch / "check.txt"]
    printed = quantize(program, source, "-o", output, "--weights", weights, *texts)["outputs"][
        "logits"
    ]

    ids = torch.tensor(
        Tokenizer.from_file(str(source / "tokenizer.json")).encode(CHECK.rstrip()).ids
    )
    first = len(ids) // 2
    with torch.no_grad():
        models = (
            AutoModelForCausalLM.from_pretrained(f, dtype="float32") for f in (source, output)
        )
        before, after = (m(ids[None]).logits[0, first:-1].double().log_softmax(-1) for m in models)
    found = {
        "kld": float((before.exp() * (before - after)).sum(-1).mean()),
        "top1": float((before.argmax(-1) == after.argmax(-1)).double().mean()),
        "perplexity": float(torch.nn.functional.nll_loss(after, ids[first + 1 :]).exp()),
    }
    print(f"{weights}: printed {printed}, transformers {found}", flush=True)
    return all(abs(printed[name] / value - 1) < 0.01 for name, value in found.items())


def gguf_is_as_printed(program: str, weights: str, scratch: Path) -> bool:
    """Its rows of 256 are whole large blocks, and those of 384 are not."""
    source, output = scratch / "f16.gguf", scratch / "out.gguf"
    if not source.exists():
        save_tiny("llama", scratch / "llama", width=256)
        convert(scratch / "llama", source)
    printed = quantize(program, source, "-o", output, "--weights", weights)["tensors"]
    before = {tensor.name: tensor.data.astype("f8") for tensor in gguf.GGUFReader(source).tensors}
    types, is_right = set(), True
    for tensor in gguf.GGUFReader(output).tensors:
        wanted, kind = before.pop(tensor.name), tensor.tensor_type.name.lower()
        noise = np.sum((gguf.dequantize(tensor.data, tensor.tensor_type) - wanted) ** 2)
        if record := printed.get(tensor.name):
            sqnr = 10 * np.log10(np.sum(wanted**2) / noise)
            is_right &= record["weights"] == kind and abs(record["sqnr"] - sqnr) < 0.01
            types.add(kind)
        else:
            is_right &= noise == 0
    print(f"{weights}: {', '.join(sorted(types))}: {'right' if is_right else 'WRONG'}", flush=True)
    return is_right and not before


def run(program: str, chosen: list[str]) -> bool:
    passed = []
    with tempfile.TemporaryDirectory() as scratch:
        for weights in chosen or CHECKPOINT_TYPES + GGUF_TYPES:
            check = gguf_is_as_printed if weights in GGUF_TYPES else checkpoint_is_as_printed
            passed.append(check(program, weights, Path(scratch)))
    return all(passed)
