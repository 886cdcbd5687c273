"""all-MiniLM-L6-v2 on paragraphs of Python's built-in help."""

import json
import re
from pathlib import Path

import data
import numpy as np
import onnx
import onnx.version_converter
from feeds import Array, Feed
from huggingface_hub import hf_hub_download

from ranges.workload import CALIBRATION_SAMPLES, HELD_OUT_SAMPLES, Workload

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENS = 64
HELD_OUT = slice(128, 128 + HELD_OUT_SAMPLES)


def paragraphs() -> list[str]:
    """In a fixed shuffled order."""
    prose = list(data.prose())
    np.random.default_rng(0).shuffle(prose)
    return prose


def word_pieces(vocabulary: dict[str, int], word: str, prefix: str = "") -> list[int]:
    for end in range(len(word), 0, -1):
        if (piece := prefix + word[:end]) in vocabulary:
            return [vocabulary[piece], *word_pieces(vocabulary, word[end:], "##")]
    return []


def tokenize(vocabulary: dict[str, int], text: str, tokens: int) -> Feed:
    words = re.findall(r"\w+|\S", text.lower())
    ids = [i for word in words for i in word_pieces(vocabulary, word)][: tokens - 2]
    row = np.zeros((1, tokens), "i8")
    row[0, : len(ids) + 2] = [vocabulary["[CLS]"], *ids, vocabulary["[SEP]"]]
    return {
        "input_ids": row,
        "attention_mask": (row > 0).astype("i8"),
        "token_type_ids": np.zeros_like(row),
    }


def embedding(feed: Feed, hidden: Array) -> Array:
    """A text's embedding is the mean over its real tokens."""
    mean: Array = hidden[0][feed["attention_mask"][0] > 0].mean(0)
    return mean


def load(seed: int, samples: int = CALIBRATION_SAMPLES, tokens: int = TOKENS) -> Workload:
    """Calibrates on the seed's run of `samples` texts, each padded to `tokens`."""
    tokenizer = Path(hf_hub_download(REPOSITORY, "tokenizer.json"))
    vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    texts = paragraphs()
    pool = texts[: HELD_OUT.start] + texts[HELD_OUT.stop :]
    chosen = [pool[(seed * samples + i) % len(pool)] for i in range(samples)]
    model = onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    return Workload(
        # Per-channel weights need opset 13.
        model=onnx.version_converter.convert_version(model, 13),
        calibration=[tokenize(vocabulary, text, tokens) for text in chosen],
        held_out=[tokenize(vocabulary, text, TOKENS) for text in texts[HELD_OUT]],
        result=embedding,
        operators=["MatMul"],
    )


def load_padded(seed: int) -> Workload:
    """Calibrates on inputs that are nine tenths padding."""
    return load(seed, samples=16, tokens=512)
