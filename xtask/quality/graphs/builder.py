"""Builds a small ONNX graph with random weights, and feeds for it, the same every time."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from feeds import Array, Feed
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

Dim = int | str
Draw = Callable[[np.random.Generator, list[int]], Array]

# Each feed draws its own sizes.
FREE = {"batch": (1, 3), "tokens": (16, 32), "rows": (24, 48)}


def normal(rng: np.random.Generator, shape: list[int]) -> Array:
    return rng.normal(size=shape)


def typed(name: str, dtype: DTypeLike, shape: tuple[Dim, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


class Graph:
    """Values are passed around by name, and an array given to `op` becomes an initializer."""

    def __init__(self, name: str) -> None:
        self.proto, self.rng = (
            onnx.GraphProto(name=name),
            np.random.default_rng(zlib.crc32(name.encode())),
        )
        self.draws: dict[str, tuple[tuple[Dim, ...], DTypeLike, Draw]] = {}
        self.opset, self.dtype, self.external = 17, "f4", False
        self.flags: list[str] = []  # for the command
        self.extras = onnx.ModelProto()  # merged into the model

    def input(
        self, name: str, *shape: Dim, dtype: DTypeLike | None = None, draw: Draw = normal
    ) -> str:
        self.draws[name] = shape, dtype or self.dtype, draw
        self.proto.input.append(typed(name, dtype or self.dtype, shape))
        return name

    def output(self, name: str, *shape: Dim, dtype: DTypeLike | None = None) -> None:
        self.proto.output.append(typed(name, dtype or self.dtype, shape))

    def constant(self, values: ArrayLike, name: str = "") -> str:
        array, name = (
            np.asarray(values),
            name or f"{self.proto.name}.c{len(self.proto.initializer)}",
        )
        self.proto.initializer.append(
            numpy_helper.from_array(
                array.astype(self.dtype) if array.dtype == "f8" else array, name
            )
        )
        return name

    def op(self, kind: str, /, *inputs: str | ArrayLike, out: str = "", **attributes: Any) -> str:
        label = f"/{self.proto.name}/{kind}_{len(self.proto.node)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.proto.node.append(
            helper.make_node(kind, names, [out or f"{label}_out"], **{"name": label} | attributes)
        )
        return self.proto.node[-1].output[0]

    def weight(self, *shape: int, axis: int = -1) -> Array:
        """Keeps its input's variance. Channels differ in size, so scales on a wrong axis show."""
        w = np.moveaxis(self.rng.normal(size=shape), axis, -1) * self.rng.uniform(
            0.5, 1.5, shape[axis]
        )
        return np.moveaxis(w, -1, axis) / np.sqrt(w.size / shape[axis])

    def bias(self, *shape: int) -> Array:
        return self.rng.normal(0, 0.5, shape)

    def dense(self, x: str, inputs: int, outputs: int, out: str = "") -> str:
        return self.op(
            "Add", self.op("MatMul", x, self.weight(inputs, outputs)), self.bias(outputs), out=out
        )

    def mlp(self, x: str, inputs: int, hidden: int, outputs: int, out: str = "") -> str:
        return self.dense(self.op("Relu", self.dense(x, inputs, hidden)), hidden, outputs, out)

    def conv(
        self,
        x: str,
        inputs: int,
        outputs: int,
        side: int = 3,
        group: int = 1,
        out: str = "",
        **attributes: Any,
    ) -> str:
        w = self.weight(outputs, inputs // group, side, side, axis=0)
        return self.op(
            "Conv",
            x,
            w,
            self.bias(outputs),
            out=out,
            kernel_shape=[side] * 2,
            pads=[side // 2] * 4,
            group=group,
            **attributes,
        )

    def feed(self, rng: np.random.Generator) -> Feed:
        sizes = {dim: int(rng.integers(*span, endpoint=True)) for dim, span in FREE.items()}
        return {
            name: np.asarray(
                draw(rng, [dim if isinstance(dim, int) else sizes[dim] for dim in shape]), dtype
            )
            for name, (shape, dtype, draw) in self.draws.items()
        }

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(
            self.proto, opset_imports=opsets, ir_version=helper.find_min_ir_version_for(opsets)
        )
        model.MergeFrom(self.extras)
        onnx.save(model, path, save_as_external_data=self.external, location="weights.bin")
        onnx.checker.check_model(path, full_check=True)
