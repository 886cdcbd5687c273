import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import qcalib
from onnxruntime.quantization import CalibrationDataReader
from qcalib import _options
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).parents[3]
MODEL = ROOT / "samples/digits/model.onnx"
FILES = sorted((ROOT / "samples/digits/calibration").iterdir())[:1]
# Few, since the tests run on an unoptimized build.
STACK = {"image": load_file(FILES[0])["image"][:3]}
FEEDS = [{"image": image[None]} for image in STACK["image"]]


def command(*args: object) -> subprocess.CompletedProcess:
    line = [sys.executable, "-m", "qcalib", *map(str, args)]
    return subprocess.run(line, capture_output=True, text=True)


class Reader(CalibrationDataReader):
    def __init__(self) -> None:
        self.left = iter(FEEDS)

    def get_next(self) -> dict | None:
        return next(self.left, None)


def test_every_form_of_model_and_feeds_gives_the_commands_bytes(tmp_path: Path) -> None:
    expected, found = tmp_path / "command.onnx", tmp_path / "python.onnx"
    save_file(STACK, file := tmp_path / "feeds.safetensors")
    printed = command("quantize", MODEL, "--data", file, "-o", expected, "--format=json")
    for model, data in [
        (str(MODEL), [file]),
        (onnx.load(MODEL), (feed for feed in FEEDS)),
        (MODEL, Reader()),
        (MODEL, STACK["image"]),
    ]:
        result = qcalib.quantize(model, data=data, output=found)
        assert found.read_bytes() == expected.read_bytes()
        assert vars(result.outputs["logits"]) == json.loads(printed.stdout)["outputs"]["logits"]
        found.unlink()
    unseen = {"image": load_file(FILES[0])["image"][3:6]}
    result = qcalib.quantize(MODEL, data=STACK, check=unseen, output=found)
    compared = qcalib.compare(onnx.load(MODEL), expected, unseen)
    # The two jobs run the float model in different forms, so its last bits may differ.
    sqnr = result.outputs["logits"].sqnr
    assert compared.outputs["logits"].sqnr == pytest.approx(sqnr, abs=0.01)


def test_the_manuals_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    pages = [(ROOT / page).read_text("utf-8") for page in ("README.md", "docs/python.md")]
    examples = re.findall(r"```python\n(.*?)```", "".join(pages), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_ranges_are_those_of_the_collector(tmp_path: Path) -> None:
    seen = qcalib.Collector()
    seen.observe([feed["image"] for feed in FEEDS])
    qcalib.collect(FEEDS, model=MODEL, output=tmp_path / "a.qcal", include=["image", "logits"])
    for data in (iter(FEEDS), tmp_path / "a.qcal"):
        image = qcalib.calibrate(data, method="percentile", percentile=60).tensors["image"]
        assert (image.low, image.high) == seen.range("percentile", percentile=60)
    assert qcalib.calibrate(FILES, format="tensorrt", output=tmp_path / "cache") is None
    assert (tmp_path / "cache").read_text().startswith("TRT-")


def test_onnxruntime_is_found_unaided(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("ORT_DYLIB_PATH", raising=False)
    assert command("calibrate", *FILES, "--model", MODEL, "--runner=onnxruntime").returncode == 0
    ours, theirs = (
        qcalib.calibrate(FEEDS[:2], model=MODEL, runner=runner).tensors["logits"].max
        for runner in ("builtin", "onnxruntime")
    )
    assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("job", ["Calibrate", "Collect", "Compare", "Quantize"])
def test_the_keywords_are_the_commands_flags(job: str) -> None:
    flags = re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(job.lower(), "-h").stdout, re.MULTILINE)
    apart = {"data", "model", "output", "format", "help", "quiet", "verbose"}
    keywords = {flag.replace("-", "_") for flag in flags} - apart
    assert keywords == getattr(_options, job).__optional_keys__


@pytest.mark.parametrize(
    ("source", "keywords", "flag"),
    [
        (MODEL, {"axis": 0}, "--axis"),
        (MODEL, {"layout": "compressed-tensors"}, "--layout"),
        (MODEL, {"batch_size": 1}, "--batch-size"),
        (FILES[0], {"min_sqnr": 0}, "--min-sqnr"),
        (FILES[0].parent, {"layout": "compressed-tensors", "symmetric": True}, "--symmetric"),
    ],
)
def test_a_keyword_that_the_job_does_not_use_is_named(
    source: Path, keywords: dict, flag: str, tmp_path: Path
) -> None:
    with pytest.raises(ValueError, match=f"^{flag} is not for"):
        qcalib.quantize(source, output=tmp_path / "out", **keywords)
    assert list(tmp_path.iterdir()) == []


def test_tensor_files_are_quantized_and_compared_as_by_the_command(tmp_path: Path) -> None:
    expected, found = tmp_path / "command.safetensors", tmp_path / "python.safetensors"
    command("quantize", *FILES, "-o", expected, "--axis=-1", "--type=u8", "--power=3")
    result = qcalib.quantize(*FILES, output=found, axis=-1, type="u8", power=3, threads=1)
    assert (found.read_bytes(), result.method) == (expected.read_bytes(), "lp")
    assert qcalib.compare(expected, found, include="*_scale").tensors["image_scale"].mse == 0


def test_faults_are_ordinary_exceptions_and_warnings(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="missing.npy"):
        qcalib.calibrate("missing.npy")
    with pytest.raises(TypeError, match="'speed'"):
        qcalib.calibrate(FILES, speed=11)
    with pytest.raises(ValueError, match="best"):
        qcalib.calibrate(FILES, method="best")
    with pytest.raises(ValueError, match="no feeds"):
        qcalib.calibrate(iter([]))
    with pytest.raises(ValueError, match="image"):
        qcalib.calibrate([{"image": np.zeros((1, 2, 3))}], model=MODEL)
    with pytest.raises(ZeroDivisionError):
        qcalib.calibrate({"x": [1 / n]} for n in (1, 0))
    with pytest.warns(qcalib.QualityWarning, match="all zeros"):
        qcalib.calibrate({"x": np.zeros(9)})
    assert (command("calibrate", "missing.npy").returncode, command("nothing").returncode) == (1, 2)


@pytest.mark.skipif(os.name == "nt", reason="a signal to oneself ends the process")
def test_ctrl_c_ends_a_job_and_leaves_nothing(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The timer's thread can send the signal only if the job has released the GIL."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    # A process that a shell starts in the background ignores this signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def minutes_of_work() -> object:
        yield np.ones((100_000, 1, 8, 8), "f4")
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt):
        qcalib.collect(minutes_of_work(), model=MODEL, output=tmp_path / "a.qcal")
    assert list(tmp_path.iterdir()) == []
