"""Other tools' quantizers, each as its manual says to run it.

Those for int8 have a switch for CPUs without VNNI, and run with it both on and off. As a script,
this runs one of them on one thread, and prints its CPU time without that of starting Python.
"""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import engines
import feeds
import onnx
import onnx.version_converter
import onnxruntime as ort
from feeds import Feed
from onnxruntime import quantization

# The first with scales for each channel.
LEAST_OPSET = 13

Job = Callable[[Path, list[Feed], Path], object]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, data: list[Feed]) -> None:
        self.left = iter(data)

    def get_next(self) -> Feed | None:
        return next(self.left, None)


def is_transformer(model: onnx.ModelProto) -> bool:
    kinds = [node.op_type for node in model.graph.node]
    return kinds.count("MatMul") > kinds.count("Conv")


def preprocess(source: Path, output: Path) -> None:
    """What ONNX Runtime's manual asks for first. It is left out of the peers' times."""
    model = onnx.load(source)
    if model.opset_import[0].version < LEAST_OPSET:
        model = onnx.version_converter.convert_version(model, LEAST_OPSET)
    onnx.save(model, output)
    quantization.quant_pre_process(output, output, skip_symbolic_shape=True)


def static(reduce_range: bool) -> Job:
    return lambda source, data, output: quantization.quantize_static(
        source,
        output,
        Reader(data),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=reduce_range,
    )


def dynamic(reduce_range: bool) -> Job:
    return lambda source, _data, output: quantization.quantize_dynamic(
        source,
        output,
        per_channel=True,
        op_types_to_quantize=["MatMul", "Gather"],
        reduce_range=reduce_range,
    )


def nncf_with(overflow_fix: str) -> Job:
    import nncf

    def write(source: Path, data: list[Feed], output: Path) -> None:
        model = onnx.load(source)
        quantized = nncf.quantize(
            model,
            nncf.Dataset(data),
            subset_size=len(data),
            preset=nncf.QuantizationPreset.MIXED,
            model_type=nncf.ModelType.TRANSFORMER if is_transformer(model) else None,
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix(overflow_fix)
            ),
        )
        onnx.save(quantized, output)

    return write


def four_bits(hqq: bool) -> Job:
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    def write(source: Path, _data: list[Feed], output: Path) -> None:
        method = nbits.HQQWeightOnlyQuantConfig(block_size=32) if hqq else None
        quantizer = nbits.MatMulNBitsQuantizer(str(source), block_size=32, algo_config=method)
        quantizer.process()
        quantizer.model.save_model_to_file(str(output))

    return write


STATIC = {
    "onnxruntime-static": partial(static, False),
    "onnxruntime-static-7bit": partial(static, True),
    "nncf": partial(nncf_with, "first_layer_only"),
    "nncf-7bit": partial(nncf_with, "enable"),
}
DYNAMIC = {
    "onnxruntime-dynamic": partial(dynamic, False),
    "onnxruntime-dynamic-7bit": partial(dynamic, True),
}
INT4 = {
    "onnxruntime-int4": partial(four_bits, False),
    "onnxruntime-int4-hqq": partial(four_bits, True),
}


def on_one_thread() -> AbstractContextManager[object]:
    """The quantizers have no option for threads, and an idle thread of the runtime spins."""
    open_session = ort.InferenceSession.__init__

    def opened(self: Any, model: Any, sess_options: Any = None, *a: Any, **k: Any) -> None:
        options = sess_options or engines.one_thread()
        options.intra_op_num_threads = 1
        open_session(self, model, options, *a, **k)

    return mock.patch.object(ort.InferenceSession, "__init__", opened)


def main(name: str, source: str, calibration: str, output: str) -> None:
    job, data = (STATIC | DYNAMIC | INT4)[name](), feeds.read(Path(calibration))
    with on_one_thread():
        start = time.process_time()
        job(Path(source), data, Path(output))
        print(f"\n{time.process_time() - start}")


if __name__ == "__main__":
    main(*sys.argv[1:])
