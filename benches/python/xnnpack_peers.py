"""XNNPACK as Debian 12 ships it, through its operator interface of February 2022."""

import math
from ctypes import byref, c_float, c_int8, c_size_t, c_uint8, c_void_p
from functools import partial
from typing import Any

import numpy as np
from c_library import Library
from case import PROBABILITY, Affine, Array, Call, Case, Peer, aligned, buffer

XNNPACK = Library("libXNNPACK.so.0")
# Later releases split set-up in two, and the calls below would pass them the wrong arguments.
if hasattr(XNNPACK.functions, "xnn_reshape_softmax_nc_f32"):
    raise ImportError("this XNNPACK has a newer interface than Debian 12's")
XNNPACK.call("xnn_initialize", None)

WHOLE_INT8 = [c_int8(-128), c_int8(127)]


def operator(name: str, create: list[Any], sizes: list[Any], arrays: list[Array]) -> Call:
    """Creates and sets up an operator. The last of `arrays` is its output."""
    handle = c_void_p()
    XNNPACK.call(f"xnn_create_{name}", *create, 0, byref(handle))
    pointers = [c_void_p(x.ctypes.data) for x in arrays]
    XNNPACK.call(f"xnn_setup_{name}", handle, *sizes, *pointers, None)
    return Call(partial(XNNPACK.functions.xnn_run_operator, handle, None), lambda _: arrays[-1])


def qs8(affine: Affine) -> list[Any]:
    return [c_int8(affine.zero_point), c_float(affine.scale)]


def dense(channels: int) -> list[Any]:
    """The channel count, and equal strides for the input and the output."""
    return [c_size_t(channels)] * 3


def pool(suffix: str, parameters: list[Any], case: Case) -> Call:
    return operator(
        f"global_average_pooling_nwc_{suffix}",
        dense(case.inner) + parameters,
        [c_size_t(case.outer), c_size_t(case.extent)],
        [case.inputs[0], buffer(case.reduced, case.dtype)],
    )


def sum_f32(case: Case) -> Call:
    mean = pool("f32", [c_float(-math.inf), c_float(math.inf)], case)
    return Call(mean.run, lambda status: np.multiply(mean.output(status), case.extent))


def mean_i8(case: Case) -> Call:
    return pool("qs8", qs8(case.a) * 2 + WHOLE_INT8, case)


def softmax_f32(case: Case) -> Call:
    arrays = [case.inputs[0], buffer(case.shape, np.float32)]
    return operator("softmax_nc_f32", dense(case.extent), [c_size_t(case.outer)], arrays)


def softmax_i8(case: Case) -> Call:
    """It has an unsigned form only, so codes are moved by 128 off the clock."""
    arrays = [aligned(case.inputs[0].view(np.uint8) ^ 128), buffer(case.shape, np.uint8)]
    scales = [c_float(case.a.scale), c_uint8(case.out.zero_point + 128), c_float(case.out.scale)]
    call = operator("softmax_nc_qu8", dense(case.extent) + scales, [c_size_t(case.outer)], arrays)
    return Call(call.run, lambda status: np.subtract(call.output(status), 128.0))


def quantize(case: Case) -> Call:
    create = [*dense(1), c_float(case.out.scale), c_int8(case.out.zero_point), *WHOLE_INT8]
    arrays = [case.inputs[0], buffer(case.shape, np.int8)]
    return operator("convert_nc_f32_qs8", create, [c_size_t(case.extent)], arrays)


def add(case: Case) -> Call:
    return binary("add_nd_qs8", case)


def binary(name: str, case: Case) -> Call:
    create = qs8(case.a) + qs8(case.b) + qs8(case.out) + WHOLE_INT8
    shape = [c_size_t(1), byref(c_size_t(case.extent))]
    return operator(name, create, shape * 2, [*case.inputs, buffer(case.shape, np.int8)])


def table_i8(case: Case) -> Call:
    create = dense(1) + qs8(case.a) + qs8(PROBABILITY) + WHOLE_INT8
    arrays = [case.inputs[0], buffer(case.shape, np.int8)]
    return operator("sigmoid_nc_qs8", create, [c_size_t(case.extent)], arrays)


def mul_i8(case: Case) -> Call:
    return binary("multiply_nd_qs8", case)


PEERS = [
    Peer(
        "XNNPACK (Debian)",
        {
            call.__name__: call
            for call in (sum_f32, mean_i8, softmax_f32, softmax_i8, quantize, add, table_i8, mul_i8)
        },
    )
]
