"""ggml's block quantizers, compiled for this CPU from the source in a release of llama.cpp."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from case import BLOCK, Array, Call, Case, Peer, buffer

# The library is only two of ggml's files, and what they need of the others is never called.
GGML = ctypes.CDLL("libggml-quants.so", os.RTLD_LAZY)
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18, "mxfp4": 17}


def comparable(operation: str, blocks: Array) -> Array:
    """As our job gives its output."""
    if operation != "mxfp4":
        return blocks.view(np.int8)
    codes = np.stack([blocks[:, 1:] & 15, blocks[:, 1:] >> 4], -1).ravel().astype(np.int8)
    return np.concatenate([2.0 * blocks[:, 0], np.where(codes < 8, codes, 8 - codes)])


def quantize(suffix: str, case: Case) -> Call:
    x = case.inputs[0]
    out = buffer((x.size // BLOCK, BLOCK_BYTES[case.operation]), np.uint8)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (x, out)]
    run = partial(GGML[f"quantize_row_{case.operation}{suffix}"], *pointers, ctypes.c_int64(x.size))
    return Call(run, lambda _: comparable(case.operation, out))


def decode(case: Case) -> Call:
    encoding = quantize("_ref", replace(case, operation="q4_0"))
    blocks, out = np.asarray(encoding.output(encoding.run())), buffer(case.shape, np.float32)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (blocks, out)]
    return Call(
        partial(GGML.dequantize_row_q4_0, *pointers, ctypes.c_int64(out.size)), lambda _: out
    )


REFERENCE: Callable[[Case], Call] = partial(quantize, "_ref")
PEERS = [
    # Only Q8_0 has vector code. For the others, ggml runs its reference code.
    Peer("ggml", {"q8_0": partial(quantize, "")}),
    Peer("ggml reference", dict.fromkeys(BLOCK_BYTES, REFERENCE) | {"q4_0/decode": decode}),
]
