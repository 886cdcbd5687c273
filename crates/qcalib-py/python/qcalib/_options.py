"""The jobs' keyword arguments. Each is the flag of the same name, as `qcalib help` explains it."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict

from qcalib._arrays import CodeType
from qcalib._collector import Method
from qcalib._sources import Feeds, StrPath


class Common(TypedDict, total=False):
    include: str | Iterable[str] | None
    exclude: str | Iterable[str] | None
    threads: int | None
    backend: str | None
    runner: Literal["builtin", "onnxruntime"]
    input: Mapping[str, StrPath] | None
    batch_size: int | None
    preprocess: StrPath | None
    tokenizer: StrPath | None
    max_length: int | None
    max_memory: int | str | None
    max_nesting: int | None
    max_loop_steps: int | None


class Ranges(Common, total=False):
    method: Method
    power: float | None
    percentile: float | None
    symmetric: bool
    type: CodeType
    reduce_range: bool
    axis: int | None
    report: StrPath | None


class Quantize(Ranges, total=False):
    check: Feeds | None
    runtime: Literal["onnxruntime", "openvino", "tensorrt"]
    weights: Literal["int8", "int4", "fp8", "q8_0", "q4_0", "iq4_nl", "q4_k_m"]
    block: int | None
    cpu: Literal["any", "x86-vnni", "arm64"]
    weights_only: bool
    min_sqnr: float | None
    keep_float: str | Iterable[str] | None
    fast: bool
    layout: Literal["compressed-tensors", "plain"] | None
    head: bool
    force: bool


class Collect(Common, total=False):
    skip_non_finite: bool


class Compare(Collect, total=False):
    keep_masks: bool


class Calibrate(Ranges, Compare, total=False):
    tensorrt_header: str | None
