"""The jobs. Each turns its arguments into the command's, and returns what that would print."""

import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from qcalib import _native, _options
from qcalib._sources import Feeds, Model, Scratch, StrPath, find_onnxruntime
from qcalib.results import Result


class QualityWarning(UserWarning):
    """A reason to distrust a result, and what to try."""


def quantize(
    model: Model,
    data: Feeds | None = None,
    *,
    output: StrPath,
    **options: Unpack[_options.Quantize],
) -> Result:
    """Quantizes an ONNX model or a checkpoint. Without `data`, only weights are quantized."""
    _check(options, _options.Quantize)
    with Scratch() as scratch:
        flags = {"data": data, "output": output, "format": "json", **options}
        return _read(_run(scratch, "quantize", [scratch.model(model)], flags))


def compare(
    reference: Model,
    other: Model,
    data: Feeds | None = None,
    **options: Unpack[_options.Compare],
) -> Result:
    """Compares two ONNX models on `data`, or two sets of tensor files."""
    _check(options, _options.Compare)
    with Scratch() as scratch:
        inputs, output = [scratch.model(reference), scratch.model(other)], scratch.path("result")
        flags = {"data": data, "output": output, "format": "json", **options}
        _run(scratch, "compare", inputs, flags)
        return _read(output)


@overload
def calibrate(
    data: Feeds,
    *,
    model: Model | None = None,
    output: StrPath | None = None,
    format: Literal["json"] = "json",
    **options: Unpack[_options.Calibrate],
) -> Result: ...
@overload
def calibrate(
    data: Feeds,
    *,
    model: Model | None = None,
    output: StrPath,
    format: Literal["table", "onnxruntime", "tensorrt"],
    **options: Unpack[_options.Calibrate],
) -> None: ...
def calibrate(
    data: Feeds,
    *,
    model: Model | None = None,
    output: StrPath | None = None,
    format: str = "json",
    **options: Unpack[_options.Calibrate],
) -> Result | None:
    """Chooses a range for each tensor of `data`, or for each that `model` computes from it."""
    _check(options, _options.Calibrate)
    if format != "json" and output is None:
        raise TypeError(f"format={format!r} needs an output")
    with Scratch() as scratch:
        path = Path(scratch.path("result") if output is None else output)
        flags = {"model": model, "output": path, "format": format, **options}
        _run(scratch, "calibrate", scratch.feeds(data), flags)
        return _read(path) if format == "json" else None


def collect(
    data: Feeds,
    *,
    output: StrPath,
    model: Model | None = None,
    **options: Unpack[_options.Collect],
) -> None:
    """Saves the tensors' histograms as a `.qcal` file, to merge and calibrate later."""
    _check(options, _options.Collect)
    with Scratch() as scratch:
        _run(scratch, "collect", scratch.feeds(data), {"model": model, "output": output, **options})


def _check(options: Mapping[str, object], known: Any) -> None:
    if unknown := sorted(options.keys() - known.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def _words(scratch: Scratch, name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool) or value is None:
        yield from [flag] if value else []
    elif name in ("data", "check"):
        yield from (f"{flag}={path}" for path in scratch.feeds(value))
    elif name == "model":
        yield f"{flag}={scratch.model(value)}"
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}={os.fspath(source)}" for key, source in value.items())
    elif isinstance(value, str | os.PathLike):
        yield f"{flag}={os.fspath(value)}"
    else:
        yield from (
            f"{flag}={each}" for each in (value if isinstance(value, Iterable) else [value])
        )


def _run(scratch: Scratch, job: str, inputs: list[str], flags: Mapping[str, object]) -> Path:
    """Returns the file with the job's summary, if it has one."""
    if flags.get("runner") == "onnxruntime":
        find_onnxruntime()
    words = [word for name, value in flags.items() for word in _words(scratch, name, value)]
    summary = scratch.path("summary")
    for is_warning, message in _native.call(["qcalib", job, *words, "--", *inputs], summary):
        if is_warning:
            warnings.warn(message, QualityWarning, stacklevel=3)
        else:
            logging.getLogger("qcalib").info("%s", message)
    return summary


def _read(path: Path) -> Result:
    return Result(**json.loads(path.read_bytes()))
