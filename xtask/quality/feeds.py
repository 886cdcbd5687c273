"""Feeds, and where a model's are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]
Feed = dict[str, Array]


@dataclass(frozen=True)
class Subject:
    """A float model, a folder of feeds to calibrate it on, and another to check it on."""

    model: Path
    calibration: Path
    check: Path

    @classmethod
    def in_folder(cls, folder: Path) -> "Subject":
        return cls(folder / "model.onnx", folder / "calibration", folder / "check")


def read(folder: Path) -> list[Feed]:
    return [load_file(file) for file in sorted(folder.glob("*.safetensors"))]


def write(folder: Path, feeds: Iterable[Feed]) -> None:
    """The folder appears only once it is complete."""
    partial = folder.with_name(f"{folder.name}.unfinished")
    partial.mkdir(parents=True, exist_ok=True)
    for index, feed in enumerate(feeds):
        save_file(feed, partial / f"{index:03}.safetensors")
    partial.rename(folder)
