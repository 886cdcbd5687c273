"""Builds int8 LiteRT models from float weights and ranges, by the rules of `engine/mod.rs`."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

Types = schema.TensorType


class Graph:
    """A LiteRT model in which each operator takes the tensor before it."""

    def __init__(self, floats: dict[str, Any], shape: list[int]) -> None:
        self.floats = floats
        self.graph = schema.SubGraphT(tensors=[], inputs=[0], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.last = self.tensor([1, *shape], Types.FLOAT32)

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

    def constants(self, name: str, source: str, depthwise: bool = False) -> list[int]:
        """The weights and bias of a layer, with a scale for each output."""
        weight = self.floats[f"{name}.weight"]
        scales = np.abs(weight).reshape(len(weight), -1).max(1) / np.float32(127)
        codes = np.rint(weight.T / scales).T.astype(np.int8)
        steps = scales * self.affine(source)[0]
        bias = np.rint(self.floats[f"{name}.bias"] / steps.astype(np.float64)).astype(np.int32)
        if depthwise:
            codes = codes.transpose(3, 1, 2, 0)
        weights = self.tensor(codes.shape, Types.INT8, (scales, 0), codes)
        self.graph.tensors[weights].quantization.quantizedDimension = 3 if depthwise else 0
        return [weights, self.tensor(bias.shape, Types.INT32, (steps, 0), bias)]

    def interpreter(self) -> Interpreter:
        """The model on LiteRT's reference kernels."""
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        interpreter = Interpreter(
            model_content=bytes(builder.Output()),
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        )
        interpreter.allocate_tensors()
        return interpreter
