"""Compares the logits of our float pass with those of transformers, from both formats.

A name is one of `KINDS`, or the folder of a real model.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from as_gguf import convert
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM

LEAST_SQNR = 80.0
# More than the queries that are scored together.
TOKENS = 110
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
TRAINED = {"rope_theta": 5e3, "original_max_position_embeddings": 64}
SLIDING = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", {"tie_word_embeddings": True}),
    "biased": ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}),
    "llama3": ("llama", {"rope_parameters": {"rope_type": "llama3", **LLAMA3, **TRAINED}}),
    "linear": ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 3.0}}),
    "dynamic": ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 3.0}}),
    "mistral": ("mistral", {"sliding_window": None, "head_dim": 8}),
    "sliding-mistral": ("mistral", {"sliding_window": 20}),
    "qwen2": ("qwen2", {}),
    "sliding-qwen2": ("qwen2", SLIDING),
    "yarn": ("qwen2", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, **TRAINED}}),
    "qwen3": ("qwen3", {"head_dim": 32}),
}


def save_tiny(kind: str, folder: Path, width: int = 64, dtype: torch.dtype = torch.float32) -> None:
    """A random model with a token for each byte. No norm is all ones, and no bias zero."""
    family, own = KINDS[kind]
    sizes = {
        "hidden_size": width,
        "intermediate_size": width * 3 // 2,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "vocab_size": 256,
        "max_position_embeddings": 256,
    }
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes | own))
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        drawn = torch.randn_like(parameter)
        parameter.data = (0.6 * drawn).exp() if "norm" in name else drawn / width**0.5
    model.to(dtype).save_pretrained(folder)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({sign: id for id, sign in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(folder / "tokenizer.json"))


def compare(program: str, name: str, scratch: Path) -> bool:
    folder = scratch / name if name in KINDS else Path(name)
    if name in KINDS:
        save_tiny(name, folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    tokens = np.random.default_rng(0).integers(model.config.vocab_size, size=TOKENS)
    with torch.no_grad():
        wanted = model(torch.tensor(tokens)[None]).logits.numpy().ravel().astype("f8")
    forms = {"checkpoint": folder}
    # llama.cpp gives these families no sliding window.
    if not name.startswith("sliding"):
        forms["GGUF"] = scratch / "model.gguf"
        convert(folder, forms["GGUF"], "f4")
    sqnrs = {}
    for form, path in forms.items():
        done = subprocess.run(
            [program, path, *map(str, tokens)], stdout=subprocess.PIPE, check=True
        )
        noise = np.frombuffer(done.stdout, "<f4") - wanted
        sqnrs[form] = 10 * np.log10(wanted @ wanted / (noise @ noise))
    print(
        f"{name}:", ", ".join(f"{form} {sqnr:.0f} dB" for form, sqnr in sqnrs.items()), flush=True
    )
    return all(sqnr >= LEAST_SQNR for sqnr in sqnrs.values())


def run(program: str, chosen: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        passed = [compare(program, name, Path(scratch)) for name in chosen or KINDS]
    return all(passed)
