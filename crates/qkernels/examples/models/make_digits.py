"""Trains the `digits` network, and records what LiteRT's reference kernels make of it in int8.

Needs torch, scikit-learn, safetensors and ai-edge-litert. Writes `digits/model.safetensors`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from litert_graph import Graph
from safetensors.numpy import save_file
from sklearn.datasets import load_digits
from torch.nn import functional

HELD_OUT = 200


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


def in_litert(floats: dict[str, Any]) -> Interpreter:
    graph = Graph(floats, [8, 8, 1])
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
    return graph.interpreter()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    seen = torch.from_numpy(images[:-HELD_OUT, None])
    tensors = trained(seen, torch.from_numpy(digits.target[:-HELD_OUT]))

    interpreter, results = in_litert(tensors), []
    for image in images[-HELD_OUT:]:
        interpreter.set_tensor(0, image.reshape(1, 8, 8, 1))
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    tensors["pixels"] = digits.images[-HELD_OUT:].astype(np.uint8)
    tensors["labels"] = digits.target[-HELD_OUT:].astype(np.uint8)
    tensors["litert"] = np.stack(results)
    save_file(tensors, Path(__file__).parent.parent / "digits/model.safetensors")


if __name__ == "__main__":
    main()
