"""Measures on this CPU the prices that the planner's `Target` holds, in ONNX Runtime on one thread.

Each is the time of a stack of like layers, in units of one float multiply-add of a large product.
"""

import time
from collections.abc import Callable, Sequence

import engines
import numpy as np
import onnxruntime as ort
from feeds import Array
from onnx import NodeProto, TensorProto, helper, numpy_helper
from options import Options
from report import Report

ROUNDS, DEPTH = 30, 8
ROWS, WIDTH, BLOCK = 256, 512, 32
CHANNELS, SIDE = 128, 28
# Weights that leave the caches, as a language model's do.
FETCHED_WIDTH = 1536
TINY_NODES = 400


class Stack:
    """A graph in which each node reads the last one's output."""

    def __init__(self, x: Array) -> None:
        self.x, self.last = x, "x"
        self.nodes: list[NodeProto] = []
        self.stored: list[TensorProto] = []
        self.rng = np.random.default_rng(0)

    def constant(self, values: Array) -> str:
        self.stored.append(numpy_helper.from_array(values, f"c{len(self.stored)}"))
        return self.stored[-1].name

    def weights(self, *shape: int, inputs: int) -> str:
        return self.constant((self.rng.normal(size=shape) / np.sqrt(inputs)).astype("f4"))

    def codes(self, *shape: int, dtype: str = "i1") -> str:
        return self.constant(self.rng.integers(0, 64, shape).astype(dtype))

    def node(self, operator: str, inputs: Sequence[str], **attributes: object) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def then(self, operator: str, *others: str, **attributes: object) -> None:
        self.last = self.node(operator, [self.last, *others], **attributes)

    def rounded(self) -> None:
        scale = self.constant(np.array(0.05, "f4")), self.constant(np.array(128, "u1"))
        self.then("QuantizeLinear", *scale)
        self.then("DequantizeLinear", *scale)

    def timer(self, outputs: Sequence[str] = ()) -> Callable[[], float]:
        element = helper.np_dtype_to_tensor_dtype(self.x.dtype)
        x = helper.make_tensor_value_info("x", element, self.x.shape)
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs or [self.last]]
        graph = helper.make_graph(self.nodes, "stack", [x], ends, self.stored)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        session = ort.InferenceSession(model.SerializeToString(), engines.one_thread())

        def seconds() -> float:
            start = time.thread_time()
            session.run(None, {"x": self.x})
            return time.thread_time() - start

        return seconds


def noise(*shape: int) -> Array:
    return np.random.default_rng(1).normal(size=shape).astype("f4")


def products(rows: int, width: int) -> Callable[[], float]:
    stack = Stack(noise(rows, width))
    for _ in range(DEPTH):
        stack.then("MatMul", stack.weights(width, width, inputs=width))
    return stack.timer()


def integer_products() -> Callable[[], float]:
    stack = Stack(np.full((ROWS, WIDTH), 100, "u1"))
    zero_point = stack.constant(np.array(128, "u1"))
    inputs = [["x", stack.codes(WIDTH, WIDTH), zero_point] for _ in range(DEPTH)]
    return stack.timer([stack.node("MatMulInteger", each) for each in inputs])


def int4_products() -> Callable[[], float]:
    stack, blocks = Stack(noise(ROWS, WIDTH)), WIDTH // BLOCK
    form = {"K": WIDTH, "N": WIDTH, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
    for _ in range(DEPTH):
        codes = stack.codes(WIDTH, blocks, BLOCK // 2, dtype="u1")
        scales = stack.constant(np.full((WIDTH, blocks), 0.01, "f4"))
        stack.then("MatMulNBits", codes, scales, domain="com.microsoft", **form)
    return stack.timer()


def convolutions(
    in_integers: Sequence[bool], side: int, *, groups: int = 1, gated: bool = False
) -> Callable[[], float]:
    stack, shape = Stack(noise(1, CHANNELS, SIDE, SIDE)), (CHANNELS, CHANNELS // groups, side, side)
    is_rounded = False
    for is_integer in in_integers:
        if is_integer and not is_rounded:
            stack.rounded()
        if is_rounded and not is_integer:
            # Or the runtime would quantize this layer too.
            stack.then("Max")
        if is_integer:
            scale = stack.constant(np.array(1e-4, "f4")), stack.constant(np.array(0, "i1"))
            weights = stack.node("DequantizeLinear", [stack.codes(*shape), *scale])
        else:
            weights = stack.weights(*shape, inputs=shape[1] * side * side)
        stack.then("Conv", weights, pads=[side // 2] * 4, group=groups)
        finish = stack.rounded if is_integer else lambda: None
        finish()
        if gated:
            gate_input = stack.last
            stack.then("Sigmoid")
            finish()
            stack.then("Mul", gate_input)
            finish()
        is_rounded = is_integer
    return stack.timer()


def passes(rows: int, width: int, count: int) -> Callable[[], float]:
    stack = Stack(noise(rows, width))
    for turn in range(count):
        stack.then("Mul" if turn % 2 else "Add", stack.constant(1 + noise(width) / 100))
    return stack.timer()


def run(_options: Options, report: Report) -> None:
    floats, integers, mixed = [False] * DEPTH, [True] * DEPTH, [False, True] * (DEPTH // 2)
    timers = {
        "float": products(ROWS, WIDTH),
        "integer": integer_products(),
        "int4": int4_products(),
        "rotation": products(ROWS * WIDTH // BLOCK, BLOCK),
        "one row": products(1, FETCHED_WIDTH),
        "convolution": convolutions(integers, 3),
        "depthwise": convolutions(floats, 3, groups=CHANNELS),
        "float 1x1": convolutions(floats, 1),
        "integer 1x1": convolutions(integers, 1),
        "mixed 1x1": convolutions(mixed, 1),
        "gated 1x1": convolutions(integers, 1, gated=True),
        "passes": passes(ROWS, WIDTH, 4 * DEPTH),
        "nodes": passes(1, 4, TINY_NODES),
    }
    rounds = [[timer() for timer in timers.values()] for _ in range(ROUNDS)]
    seconds = dict(zip(timers, np.min(rounds, axis=0), strict=True))
    values, pixels = DEPTH * ROWS * WIDTH, DEPTH * CHANNELS * SIDE * SIDE
    unit = seconds["float"] / (values * WIDTH)
    took = {name: each / unit for name, each in seconds.items()}
    a_pass = took["passes"] / (4 * values)
    unmixed = (took["float 1x1"] + took["integer 1x1"]) / 2
    prices = {
        "integer": took["integer"] / (values * WIDTH),
        "integer_convolution": took["convolution"] / (pixels * CHANNELS * 9),
        "int4": took["int4"] / (values * WIDTH),
        "depthwise": took["depthwise"] / (pixels * 9),
        "rotation": took["rotation"] / (values * BLOCK),
        "pass": a_pass,
        "gate": (took["gated 1x1"] - took["integer 1x1"]) / (2 * pixels),
        "conversion": (took["mixed 1x1"] - unmixed) / pixels,
        "far_fetch": took["one row"] / (DEPTH * FETCHED_WIDTH**2) - 1,
        "node": took["nodes"] / TINY_NODES,
    }
    rows = [[name, f"{price:.3g}"] for name, price in prices.items()]
    report.table(f"Prices, in units of {unit * 1e12:.1f} ps", ["", "measured"], rows)
