"""Writes the file that the `mobilenet_v2` example reads, to the path in its argument.

Needs torch, timm, scikit-image, safetensors and ai-edge-litert, and downloads the weights.
"""

import sys
from typing import Any

import numpy as np
import timm
import torch
from ai_edge_litert import schema_py_generated as schema
from litert_graph import Graph, Types
from PIL import Image
from safetensors.numpy import save_file
from skimage import data
from torch.nn.utils import fuse_conv_bn_eval

CALIBRATION = ["astronaut", "immunohistochemistry", "hubble_deep_field", "camera", "coins"]
PHOTOS = ["chelsea", "coffee", "rocket"]


def layers_of(model: Any) -> list[dict[str, Any]]:
    """The convolutions of each block by name, with batch normalization folded in."""
    blocks = [{"stem": fuse_conv_bn_eval(model.conv_stem, model.bn1)}]
    for index, block in enumerate(block for stage in model.blocks for block in stage):
        if index == 0:
            parts = {"filter": (block.conv_dw, block.bn1), "narrow": (block.conv_pw, block.bn2)}
        else:
            parts = {
                "widen": (block.conv_pw, block.bn1),
                "filter": (block.conv_dw, block.bn2),
                "narrow": (block.conv_pwl, block.bn3),
            }
        blocks.append({f"{index}.{part}": fuse_conv_bn_eval(*it) for part, it in parts.items()})
    return [*blocks, {"head": fuse_conv_bn_eval(model.conv_head, model.bn2)}]


def calibrated(model: Any, x: torch.Tensor) -> dict[str, Any]:
    """The weights, channels last, and the ranges on the images `x`."""
    tensors: dict[str, Any] = {}

    def record(name: str, x: torch.Tensor) -> torch.Tensor:
        tensors[f"{name}.range"] = np.array([min(x.min(), 0), x.max()], np.float32)
        return x

    record("image", x)
    for index, layers in enumerate(layers_of(model), -1):
        block_input = x
        for name, layer in layers.items():
            weight = layer.weight.permute(0, 2, 3, 1).contiguous()
            # The bias of a dead channel would not fit 32 bits at the scale of its weights.
            peaks = weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-30)
            tensors[f"{name}.weight"] = (weight / peaks * peaks.clamp(min=1e-3)).numpy()
            tensors[f"{name}.bias"] = layer.bias.numpy()
            tensors[f"{name}.stride"] = np.array(layer.stride[:1], np.uint8)
            x = record(name, layer(x) if name.endswith("narrow") else layer(x).clamp(0, 6))
        if x.shape == block_input.shape:
            x = record(f"{index}.sum", x + block_input)
    record("classifier", model.classifier(record("pooled", x.mean((2, 3)))))
    tensors["classifier.weight"] = model.classifier.weight[:, None, None].numpy()
    tensors["classifier.bias"] = model.classifier.bias.numpy()
    return tensors


def in_litert(tensors: dict[str, Any], blocks: list[dict[str, Any]]) -> Graph:
    graph, source, side = Graph(tensors, [224, 224, 3]), "image", 224

    def integers(values: Any) -> int:
        return graph.tensor(np.shape(values), Types.INT32, data=np.array(values, np.int32))

    def convolve(name: str, stride: int = 1) -> None:
        nonlocal source, side
        outputs, size = tensors[f"{name}.weight"].shape[:2]
        depthwise = name.endswith("filter")
        if size > 1:
            shape = [side + 2, side + 2, outputs if depthwise else 3]
            pads = integers([[0, 0], [1, 1], [1, 1], [0, 0]])
            graph.add("PAD", shape, graph.affine(source), [pads])
        kind, options = "CONV_2D", schema.Conv2DOptionsT(schema.Padding.VALID, stride, stride)
        if depthwise:
            kind = "DEPTHWISE_CONV_2D"
            options = schema.DepthwiseConv2DOptionsT(schema.Padding.VALID, stride, stride, 1)
        constants, side = graph.constants(name, source, depthwise), side // stride
        graph.add(kind, [side, side, outputs], graph.affine(name), constants, options)
        source = name

    graph.add("QUANTIZE", [side, side, 3], graph.affine(source))
    for index, layers in enumerate(blocks, -1):
        block_input = graph.last
        for name, layer in layers.items():
            convolve(name, layer.stride[0])
        if f"{index}.sum.range" in tensors:
            source, shape = f"{index}.sum", graph.graph.tensors[graph.last].shape[1:]
            graph.add("ADD", shape, graph.affine(source), [block_input], schema.AddOptionsT())
    source, side, keep = "pooled", 1, schema.ReducerOptionsT(keepDims=True)
    graph.add("MEAN", [1, 1, 1280], graph.affine(source), [integers([1, 2])], keep)
    convolve("classifier")
    return graph


def normalized(names: list[str]) -> torch.Tensor:
    images = [Image.fromarray(getattr(data, name)()).convert("RGB") for name in names]
    x = np.stack([np.array(image.resize((224, 224))) for image in images]) / 255
    x = (x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.from_numpy(x).float().permute(0, 3, 1, 2)


def main() -> None:
    torch.set_grad_enabled(False)
    model = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True).eval()
    tensors, photos = calibrated(model, normalized(CALIBRATION)), normalized(PHOTOS)
    tensors["photos"] = photos.permute(0, 2, 3, 1).contiguous().numpy()
    tensors["float_classes"] = model(photos).argmax(1).numpy()

    interpreter, results = in_litert(tensors, layers_of(model)).interpreter(), []
    for photo in tensors["photos"]:
        interpreter.set_tensor(0, photo[None])
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).ravel())
    tensors["litert"] = np.stack(results)
    save_file(tensors, sys.argv[1])


if __name__ == "__main__":
    main()
