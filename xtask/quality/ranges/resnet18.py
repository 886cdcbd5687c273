"""timm's ResNet-18 on random crops of the photos in scikit-image and scikit-learn.

The graph is built from the checkpoint, so that the benchmark can have it without PyTorch.
"""

from typing import Any

import data
import numpy as np
import onnx
from feeds import Array, Feed
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from ranges.workload import CALIBRATION_SAMPLES, HELD_OUT_SAMPLES, Workload


def crops(split: str, count: int, seed: int) -> list[Feed]:
    rng = np.random.default_rng(seed)
    return [{"input": data.pixels(data.crop(split, index, rng))} for index in range(count)]


class Graph:
    """Builds ONNX nodes from the checkpoint. Each method returns its output's name."""

    def __init__(self, checkpoint: dict[str, Array]) -> None:
        self.checkpoint = checkpoint
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def op(self, kind: str, inputs: list[str], name: str, **attributes: Any) -> str:
        node = helper.make_node(kind, inputs, [name], name + ":op", **attributes)
        self.nodes.append(node)
        return name

    def weight(self, name: str, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value.astype("f4"), name))
        return name

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution with the batch norm after it folded in."""
        saved = self.checkpoint
        gain = saved[norm + ".weight"] / np.sqrt(saved[norm + ".running_var"] + 1e-5)
        kernel = saved[name + ".weight"] * gain[:, None, None, None]
        bias = saved[norm + ".bias"] - saved[norm + ".running_mean"] * gain
        return self.op(
            "Conv",
            [
                x,
                self.weight(name + ".weight", kernel),
                self.weight(name + ".bias", bias),
            ],
            name,
            strides=[stride] * 2,
            pads=[kernel.shape[2] // 2] * 4,
            kernel_shape=kernel.shape[2:],
        )

    def block(self, x: str, prefix: str) -> str:
        stride = 2 if prefix + "downsample.0.weight" in self.checkpoint else 1
        y = self.conv(x, prefix + "conv1", prefix + "bn1", stride)
        y = self.op("Relu", [y], prefix + "act1")
        y = self.conv(y, prefix + "conv2", prefix + "bn2")
        if stride == 2:
            x = self.conv(x, prefix + "downsample.0", prefix + "downsample.1", stride)
        return self.op("Relu", [self.op("Add", [y, x], prefix + "add")], prefix + "act2")


def build_model() -> onnx.ModelProto:
    checkpoint = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    graph = Graph(checkpoint)
    x = graph.op("Relu", [graph.conv("input", "conv1", "bn1", 2)], "act1")
    x = graph.op("MaxPool", [x], "maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in (1, 2, 3, 4):
        for block in (0, 1):
            x = graph.block(x, f"layer{layer}.{block}.")
    x = graph.op("Flatten", [graph.op("GlobalAveragePool", [x], "pool")], "flatten")
    head = [graph.weight(name, checkpoint[name]) for name in ("fc.weight", "fc.bias")]
    graph.op("Gemm", [x, *head], "logits", transB=1)

    float32 = onnx.TensorProto.FLOAT
    image = helper.make_tensor_value_info("input", float32, ["n", 3, data.SIDE, data.SIDE])
    logits = helper.make_tensor_value_info("logits", float32, ["n", 1000])
    return helper.make_model(
        helper.make_graph(graph.nodes, "resnet18", [image], [logits], graph.weights),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )


def load(seed: int) -> Workload:
    """The seed draws the calibration crops; the held-out ones never change."""
    return Workload(
        model=build_model(),
        calibration=crops("calibration", CALIBRATION_SAMPLES, seed),
        held_out=crops("check", HELD_OUT_SAMPLES, 1),
        result=lambda _feed, logits: logits[0],
    )
