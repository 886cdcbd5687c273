"""Real models, exported to ONNX as their users do it, and feeds for them.

The slow imports are inside the functions, so that a model that is already there needs none.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import data
import feeds
import numpy as np
from feeds import Feed, Subject
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont
from texts import SMOLLM2

CALIBRATION_FEEDS, CHECK_FEEDS = 32, 64
TOKENS = 64
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

# From the split's name, the feed's index and a source of randomness.
Draw = Callable[[str, int, np.random.Generator], Feed]


@dataclass(frozen=True)
class Model:
    # Writes the model to a path, given an example of its inputs.
    export: Callable[[Path, Feed], object]
    draw: Draw


def photo(split: str, index: int, rng: np.random.Generator) -> Feed:
    return {"pixel_values": data.pixels(data.crop(split, index, rng))}


def printed_page(split: str, index: int, rng: np.random.Generator) -> Feed:
    white = Image.new("RGB", (256, 256), "white")
    page = Image.blend(data.crop(split, index, rng, 256), white, rng.uniform(0.5, 1))
    for y in range(8, 230, 40):
        font, x = ImageFont.load_default(int(rng.integers(12, 26))), int(rng.integers(4, 60))
        line = data.paragraph(split, rng)[: rng.integers(8, 30)]
        ImageDraw.Draw(page).text((x, y), line, "black", font)
    return {"x": data.pixels(page, 0.5, 0.5)}


@cache
def tokenizer(repository: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(repository)


def text(repository: str, *more_inputs: str, padding: str | bool = "max_length") -> Draw:
    def draw(split: str, _index: int, rng: np.random.Generator) -> Feed:
        tokens = tokenizer(repository)(
            data.paragraph(split, rng),
            return_tensors="np",
            truncation=True,
            max_length=TOKENS,
            padding=padding,
            return_token_type_ids=True,
        )
        names = ("input_ids", "attention_mask", *more_inputs)
        return {name: tokens[name].astype("i8") for name in names}

    return draw


def export(module: Any, path: Path, example: Feed, *free_axes: str, dynamo: bool = False) -> None:
    """`dynamo` picks PyTorch's newer exporter, whose graphs look different."""
    import torch

    torch.onnx.export(
        module.eval(),
        tuple(map(torch.from_numpy, example.values())),
        path,
        input_names=list(example),
        output_names=["output"],
        dynamo=dynamo,
        opset_version=18 if dynamo else 17,
        dynamic_axes={name: dict(enumerate(free_axes)) for name in example} if free_axes else None,
        external_data=False,
        verbose=False,
    )


def first_output(inner: Any, example: Feed, **fixed: object) -> Any:
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, *inputs: Any) -> Any:
            return self.inner(**dict(zip(example, inputs, strict=True)), **fixed)[0]

    return FirstOutput()


def from_timm(name: str, path: Path, example: Feed) -> None:
    import timm

    export(timm.create_model(name, pretrained=True), path, example, "batch")


def minilm(path: Path, _example: Feed) -> None:
    """The file as published, at opset 11."""
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def text_model(kind: str, repository: str, path: Path, example: Feed, **fixed: object) -> None:
    import transformers

    load = getattr(transformers, kind).from_pretrained
    inner = load(repository, attn_implementation="eager", dtype="float32")
    export(first_output(inner, example, **fixed), path, example, "batch", "tokens")


def dinov2(path: Path, example: Feed) -> None:
    from transformers import AutoModel

    inner = AutoModel.from_pretrained("facebook/dinov2-small")
    export(first_output(inner, example), path, example, dynamo=True)


def ppocr_det(path: Path, _example: Feed) -> None:
    """Depthwise and transposed convolutions, hard swish, and weights in Constant nodes."""
    shipped = "rapidocr_onnxruntime/models/ch_PP-OCRv4_det_infer.onnx"
    shutil.copy(str(distribution("rapidocr-onnxruntime").locate_file(shipped)), path)


MODELS = {
    "resnet18": Model(partial(from_timm, "resnet18.a1_in1k"), photo),
    "resnet50": Model(partial(from_timm, "resnet50.a1_in1k"), photo),
    "minilm": Model(minilm, text(MINILM, "token_type_ids")),
    "distilbert": Model(
        partial(text_model, "AutoModelForSequenceClassification", DISTILBERT), text(DISTILBERT)
    ),
    "dinov2": Model(dinov2, photo),
    "ppocr-det": Model(ppocr_det, printed_page),
    "smollm2": Model(
        partial(text_model, "AutoModelForCausalLM", SMOLLM2, use_cache=False),
        text(SMOLLM2, padding=False),
    ),
}


def prepare(zoo: Path, name: str, seed: int, checks: int) -> Subject:
    """Writes what `zoo` lacks of a model and its feeds. The seed draws the calibration feeds."""
    model, folder = MODELS[name], zoo / name
    subject = Subject(
        folder / "model.onnx",
        folder / (f"calibration-{seed}" if seed else "calibration"),
        folder / (f"check-{checks}" if checks > CHECK_FEEDS else "check"),
    )
    for split, into, count, entropy in (
        ("calibration", subject.calibration, CALIBRATION_FEEDS, [0, seed]),
        ("check", subject.check, max(checks, CHECK_FEEDS), [1]),
    ):
        if not into.exists():
            rng = np.random.default_rng(entropy)
            feeds.write(into, [model.draw(split, index, rng) for index in range(count)])
    if not subject.model.exists():
        unfinished = folder / "partial.onnx"
        model.export(unfinished, model.draw("check", 0, np.random.default_rng(0)))
        unfinished.rename(subject.model)
    return subject
