"""The jobs. Each brings its arguments into one form, and hands them to the pipeline."""

import json
import logging
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal, Unpack, overload

from qcalib import _native, _options
from qcalib._sources import Feeds, Model, StrPath, feed_paths, find_onnxruntime, path_or_bytes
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
    """Quantizes an ONNX model, a checkpoint or a GGUF file. `data` is what to calibrate on."""
    _check(options, _options.Quantize)
    job = partial(_native.quantize_file, path_or_bytes(model), output)
    return _result(_run(job, {"data": data, **options}))


def compare(
    reference: Model,
    other: Model,
    data: Feeds | None = None,
    **options: Unpack[_options.Compare],
) -> Result:
    """Compares two models on `data`, or two sets of tensor files."""
    _check(options, _options.Compare)
    job = partial(_native.compare_files, path_or_bytes(reference), path_or_bytes(other))
    return _result(_run(job, {"data": data, **options}))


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
    keywords = {"data": data, "model": model, "output": output, "format": format, **options}
    written = _run(_native.calibrate, keywords)
    return _result(written) if format == "json" else None


def collect(
    data: Feeds,
    *,
    output: StrPath,
    model: Model | None = None,
    **options: Unpack[_options.Collect],
) -> None:
    """Saves the tensors' histograms as a `.qcal` file, to merge and calibrate later."""
    _check(options, _options.Collect)
    _run(partial(_native.collect, output), {"data": data, "model": model, **options})


def _check(options: Mapping[str, object], known: Any) -> None:
    if unknown := sorted(options.keys() - known.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def _native_form(spools: ExitStack, name: str, value: Any) -> object:
    match name:
        case "data" | "check":
            return feed_paths(value, spools)
        case "model":
            return path_or_bytes(value)
        case "input" if isinstance(value, Mapping):
            return list(value.items())
        case "include" | "exclude" | "keep_float":
            return [value] if isinstance(value, str) else list(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _run(
    job: Callable[[dict[str, object]], tuple[bytes, list[tuple[bool, str]]]],
    keywords: Mapping[str, object],
) -> bytes:
    """Passes the job's messages on, and returns its result as JSON."""
    if keywords.get("runner") == "onnxruntime":
        find_onnxruntime()
    with ExitStack() as spools:
        given = {
            name: _native_form(spools, name, value)
            for name, value in keywords.items()
            if value is not None and value is not False
        }
        written, messages = job(given)
    for is_warning, message in messages:
        if is_warning:
            warnings.warn(message, QualityWarning, stacklevel=3)
        else:
            logging.getLogger("qcalib").info("%s", message)
    return written


def _result(written: bytes) -> Result:
    return Result(**json.loads(written))
