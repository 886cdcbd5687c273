"""Writes the models of one operator that `devices/web.mjs` times, with the data of `steps.rs`.

Usage: web_models.py FOLDER ROWS,INPUTS,OUTPUTS
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save


def codes() -> Iterator[int]:
    state = 1
    while True:
        state = (state * 1664525 + 1013904223) % 2**32
        yield max((state >> 24) - 256 * (state >> 31), -127)


def write(file: Path, kind: str, arguments: list[Any], out: int, **attributes: Any) -> None:
    """An `int` among `arguments` is the element type of an input. The others are constants."""
    names, inputs, constants = [], list[Any](), []
    for argument in arguments:
        if isinstance(argument, int):
            names.append(f"x{len(inputs)}")
            inputs.append(helper.make_tensor_value_info(names[-1], argument, None))
        else:
            names.append(f"constant{len(names)}")
            constants.append(numpy_helper.from_array(np.array(argument), names[-1]))
    node = helper.make_node(kind, names, ["y"], **attributes)
    outputs = [helper.make_tensor_value_info("y", out, None)]
    graph = helper.make_graph([node], kind, inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=10), file)


def main() -> None:
    folder = Path(sys.argv[1])
    rows, inputs, outputs = map(int, sys.argv[2].split(","))
    data = np.fromiter(codes(), np.int8, (rows + outputs) * inputs + outputs)
    _, weights, bias = np.split(data, [rows * inputs, (rows + outputs) * inputs])
    scales = (256 + np.arange(outputs) % 256).astype(np.float32) / (32768 * math.isqrt(inputs))
    layer = [weights.reshape(outputs, inputs).T, scales, np.zeros(outputs, np.int8)]

    for name, shift in [("int8", 0), ("uint8", 128)]:
        code = helper.np_dtype_to_tensor_dtype(np.dtype(name))
        a, b, out = (
            [np.float32(scale), np.array(zero_point + shift, name)]
            for scale, zero_point in [(0.0237, 3), (0.0311, -5), (0.0413, 7)]
        )
        write(folder / f"quantize-{name}.onnx", "QuantizeLinear", [TensorProto.FLOAT, *out], code)
        arguments = [code, *a, code, *b, *out]
        write(folder / f"add-{name}.onnx", "QLinearAdd", arguments, code, domain="com.microsoft")
        arguments = [code, *a, *layer, 16 * bias.astype(np.int32), *out]
        write(folder / f"matmul-{name}.onnx", "QGemm", arguments, code, domain="com.microsoft")


if __name__ == "__main__":
    main()
