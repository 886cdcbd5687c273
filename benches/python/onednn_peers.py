"""oneDNN's softmax, through its C interface."""

from ctypes import Structure, byref, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from typing import Any

import numpy as np
from c_library import Library
from case import Array, Call, Case, Peer, aligned, buffer

DNNL = Library("libdnnl.so.3")

# From dnnl_types.h.
DATA_TYPES = {"float32": 3, "int8": 5, "uint8": 6}
CPU = IN_ORDER = 1
FORWARD_INFERENCE = 96
SOFTMAX_ACCURATE = 0x30000
SOURCE, DESTINATION, SCALES = 1, 17, 4096
MAX_RANK = 12


class Argument(Structure):
    _fields_ = [("kind", c_int), ("memory", c_void_p)]


def create(name: str, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    DNNL.call(f"dnnl_{name}", byref(handle), *arguments)
    return handle


ENGINE = create("engine_create", CPU, c_size_t(0))
STREAM = create("stream_create", ENGINE, IN_ORDER)


def describe(x: Array) -> c_void_p:
    dims = (c_int64 * MAX_RANK)(*x.shape)
    return create("memory_desc_create_with_strides", x.ndim, dims, DATA_TYPES[x.dtype.name], None)


def softmax(arrays: dict[int, Array]) -> Call:
    attributes = create("primitive_attr_create")
    if SCALES | DESTINATION in arrays:
        DNNL.call("dnnl_primitive_attr_set_scales_mask", attributes, DESTINATION, 0)
    layouts = describe(arrays[SOURCE]), describe(arrays[DESTINATION])
    plan = create(
        "softmax_forward_primitive_desc_create",
        *(ENGINE, FORWARD_INFERENCE, SOFTMAX_ACCURATE, *layouts, 1, attributes),
    )
    memories = [
        Argument(kind, create("memory_create", describe(x), ENGINE, c_void_p(x.ctypes.data)))
        for kind, x in arrays.items()
    ]
    arguments = len(memories), (Argument * len(memories))(*memories)
    execute = DNNL.functions.dnnl_primitive_execute
    run = partial(execute, create("primitive_create", plan), STREAM, *arguments)
    return Call(run, lambda _: arrays[DESTINATION])


def softmax_f32(case: Case) -> Call:
    return softmax({SOURCE: case.inputs[0], DESTINATION: buffer(case.shape, np.float32)})


def softmax_i8(case: Case) -> Call:
    """It takes no input scale and no zero point, so its output is checked at a scale of 1."""
    scale = aligned(np.array([case.out.scale], np.float32))
    out = buffer(case.shape, np.uint8)
    call = softmax({SOURCE: case.inputs[0], DESTINATION: out, SCALES | DESTINATION: scale})
    zero_point = float(case.out.zero_point)
    return Call(call.run, lambda status: np.add(call.output(status), zero_point), assumed_scale=1.0)


PEERS = [Peer("oneDNN", {"softmax_f32": softmax_f32, "softmax_i8": softmax_i8})]
