"""Makes one-node models for every combination of an operator's opsets, inputs and attributes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from case import Array, Case, run_in_onnxruntime
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)
FLAG = [None, 1]
Cases = Iterator[Case]


@dataclass
class Fed:
    """An input that is fed although it is not the first."""

    array: Array


Inputs = list[Array | Fed | None]


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype(np.float32)


def codes(kind: Any, *shape: int) -> Array:
    limits = np.iinfo(kind)
    return RANDOM.integers(limits.min, limits.max, shape, kind, endpoint=True)


def f32(values: Any) -> Array:
    return np.array(values, np.float32)


def i64(values: Any) -> Array:
    return np.array(values, np.int64)


def family(
    operators: str,
    opsets: Iterable[int],
    inputs: Iterable[Inputs],
    outputs: int = 1,
    **choices: list[Any],
) -> Cases:
    """The cases that ONNX Runtime accepts, with its answers. A choice of None is left out."""
    combinations = itertools.product(
        operators.split(), opsets, enumerate(inputs), *choices.values()
    )
    for operator, opset, (index, given), *values in combinations:
        attributes = {
            key: value for key, value in zip(choices, values, strict=True) if value is not None
        }
        model, fed = one_node(operator, opset, given, outputs, attributes)
        try:
            right = run_in_onnxruntime(model, fed)
        except Exception:  # Its errors share no other base class.
            continue
        yield Case(f"{operator}-{opset} on inputs {index} with {attributes}", model, fed, right)


def one_node(
    operator: str, opset: int, given: Inputs, outputs: int, attributes: dict[str, Any]
) -> tuple[onnx.ModelProto, list[Array]]:
    domain, _, operator = operator.rpartition(":")
    names = ["" if each is None else f"x{index}" for index, each in enumerate(given)]
    fed, stored = {}, []
    for name, each in zip(names, given, strict=True):
        if isinstance(each, Fed):
            fed[name] = each.array
        elif each is not None and name == "x0":
            fed[name] = each
        elif each is not None:
            stored.append(numpy_helper.from_array(each, name))
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in fed.items()
    ]
    results = [onnx.ValueInfoProto(name=f"y{index}") for index in range(outputs)]
    node = helper.make_node(operator, names, [y.name for y in results], domain=domain, **attributes)
    sets = [helper.make_opsetid("", opset)]
    graph = helper.make_graph([node], "variant", ports, results, stored)
    version = max(4, helper.find_min_ir_version_for(sets))
    sets += [helper.make_opsetid(domain, 1)] if domain else []
    return helper.make_model(graph, opset_imports=sets, ir_version=version), list(fed.values())
