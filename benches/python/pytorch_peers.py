"""PyTorch's conversions between floats of 8, 16 and 32 bits."""

from functools import partial

import numpy as np
import torch
from case import Call, Case, Peer, buffer

torch.set_num_threads(1)


def encode(dtype: torch.dtype, case: Case) -> Call:
    out = buffer(case.shape, f"u{dtype.itemsize}")
    codes = torch.from_numpy(out).view(dtype)
    return Call(partial(codes.copy_, torch.from_numpy(case.inputs[0])), lambda _: out)


def decode(dtype: torch.dtype, case: Case) -> Call:
    out = buffer(case.shape, np.float32)
    codes = torch.from_numpy(case.inputs[0]).view(dtype)
    return Call(partial(torch.from_numpy(out).copy_, codes), lambda _: out)


PEERS = [
    Peer(
        "PyTorch",
        {
            "fp8_e4m3": partial(encode, torch.float8_e4m3fn),
            "fp8_e5m2": partial(encode, torch.float8_e5m2),
            "fp8_decode": partial(decode, torch.float8_e4m3fn),
            "narrow/f16": partial(encode, torch.float16),
            "widen/f16": partial(decode, torch.float16),
            "widen/bf16": partial(decode, torch.bfloat16),
        },
    )
]
