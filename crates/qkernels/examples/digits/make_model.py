"""Trains the example's network, and records what LiteRT's reference kernels make of it in int8.

Needs torch, scikit-learn, safetensors and ai-edge-litert. Writes `model.safetensors` beside itself.
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from safetensors.numpy import save_file
from sklearn.datasets import load_digits
from torch.nn import functional

HELD_OUT = 200
Types = schema.TensorType


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Conv2d(1, 16, 3, padding=1)
        self.second = torch.nn.Conv2d(16, 24, 3, padding=1)
        self.head = torch.nn.Linear(96, 10)

    def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        """Each tensor that has a range of its own."""
        first = self.first(image)
        swished = functional.hardswish(first)
        second = self.second(functional.max_pool2d(swished, 2))
        gated = second * second.sigmoid()
        head = self.head(functional.avg_pool2d(gated, 2).permute(0, 2, 3, 1).flatten(1))
        return dict(
            image=image, first=first, swished=swished, second=second, gated=gated, head=head
        )


def trained(images: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
    """The weights, channels last, and the ranges on the training images."""
    network = Network()
    optimizer = torch.optim.AdamW(network.parameters(), 0.01)
    for _ in range(600):
        batch = torch.randint(len(images), (64,))
        optimizer.zero_grad()
        functional.cross_entropy(network(images[batch])["head"], labels[batch]).backward()
        optimizer.step()
    tensors = {f"{name}.range": torch.stack(x.aminmax()) for name, x in network(images).items()}
    for name, x in network.state_dict().items():
        tensors[name] = x.permute(0, 2, 3, 1).contiguous() if x.ndim == 4 else x
    return {name: x.detach().numpy() for name, x in tensors.items()}


class Graph:
    """A LiteRT model in which each operator takes the tensor before it."""

    def __init__(self, floats: dict[str, Any]) -> None:
        self.floats = floats
        self.graph = schema.SubGraphT(tensors=[], inputs=[0], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.last = self.tensor([1, 8, 8, 1], Types.FLOAT32)

    def tensor(self, shape: Any, kind: int, affine: Any = None, data: Any = None) -> int:
        tensor = schema.TensorT(shape=list(shape), type=kind)
        if affine:
            scales, zeros = np.broadcast_arrays(*map(np.atleast_1d, affine))
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=zeros.tolist()
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=data.ravel().view(np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def affine(self, name: str) -> tuple[np.float32, int]:
        low, high = map(float, self.floats[f"{name}.range"])
        step = (high - low) / 255
        return np.float32(step), round(-128 - low / step)

    def add(
        self, name: str, shape: list[int], affine: Any, more: Any = (), options: Any = None
    ) -> int:
        node = schema.OperatorT(len(self.model.operatorCodes), [self.last, *more])
        self.last = self.tensor([1, *shape], Types.INT8, affine)
        node.outputs = self.graph.outputs = [self.last]
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
            node.builtinOptions = options
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        self.graph.operators.append(node)
        return self.last

    def constants(self, name: str, source: str) -> list[int]:
        """The weights and bias of a layer, with a scale for each output."""
        weight = self.floats[f"{name}.weight"]
        scales = np.abs(weight).reshape(len(weight), -1).max(1) / np.float32(127)
        codes = np.rint(weight.T / scales).T.astype(np.int8)
        steps = scales * self.affine(source)[0]
        bias = np.rint(self.floats[f"{name}.bias"] / steps.astype(np.float64)).astype(np.int32)
        return [
            self.tensor(codes.shape, Types.INT8, (scales, 0), codes),
            self.tensor(bias.shape, Types.INT32, (steps, 0), bias),
        ]


def in_litert(floats: dict[str, Any]) -> Interpreter:
    graph = Graph(floats)
    of, constants = graph.affine, graph.constants
    same = schema.Conv2DOptionsT(schema.Padding.SAME, 1, 1)
    halve = schema.Pool2DOptionsT(schema.Padding.VALID, 2, 2, 2, 2)
    graph.add("QUANTIZE", [8, 8, 1], of("image"))
    graph.add("CONV_2D", [8, 8, 16], of("first"), constants("first", "image"), same)
    graph.add("HARD_SWISH", [8, 8, 16], of("swished"))
    graph.add("MAX_POOL_2D", [4, 4, 16], of("swished"), options=halve)
    second = graph.add("CONV_2D", [4, 4, 24], of("second"), constants("second", "swished"), same)
    graph.add("LOGISTIC", [4, 4, 24], (1 / 256, -128))
    graph.add("MUL", [4, 4, 24], of("gated"), [second], schema.MulOptionsT())
    graph.add("AVERAGE_POOL_2D", [2, 2, 24], of("gated"), options=halve)
    dense = schema.FullyConnectedOptionsT()
    graph.add("FULLY_CONNECTED", [10], of("head"), constants("head", "gated"), dense)
    builder = flatbuffers.Builder()
    builder.Finish(graph.model.Pack(builder), file_identifier=b"TFL3")
    return Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    seen = torch.from_numpy(images[:-HELD_OUT, None])
    tensors = trained(seen, torch.from_numpy(digits.target[:-HELD_OUT]))

    interpreter, results = in_litert(tensors), []
    interpreter.allocate_tensors()
    for image in images[-HELD_OUT:]:
        interpreter.set_tensor(0, image.reshape(1, 8, 8, 1))
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    tensors["pixels"] = digits.images[-HELD_OUT:].astype(np.uint8)
    tensors["labels"] = digits.target[-HELD_OUT:].astype(np.uint8)
    tensors["litert"] = np.stack(results)
    save_file(tensors, Path(__file__).with_name("model.safetensors"))


if __name__ == "__main__":
    main()
