"""OpenCV, for reductions over a few interleaved channels, and saturating sums."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from case import Array, Call, Case, Peer, aligned, buffer

cv2.setNumThreads(1)

MOST_CHANNELS = 4


def image(case: Case) -> Array:
    """One row of pixels."""
    return case.inputs[0].reshape(1, case.extent, case.inner)


def per_channel(function: Callable[[Array], Any], case: Case) -> Call:
    return Call(partial(function, image(case)), lambda values: values[: case.inner])


def max_f32(case: Case) -> Call:
    return Call(partial(cv2.reduce, image(case), 1, cv2.REDUCE_MAX), np.ravel)


def max_i8(case: Case) -> Call:
    """It has an unsigned form only, so codes are moved by 128 off the clock."""
    unsigned = aligned(image(case).view(np.uint8) ^ 128)
    return Call(partial(cv2.reduce, unsigned, 1, cv2.REDUCE_MAX), lambda top: np.ravel(top) - 128.0)


def argmax(case: Case) -> Call:
    return Call(partial(cv2.reduceArgMax, image(case)[0], 0), np.ravel)


def add_plain(case: Case) -> Call:
    return Call(partial(cv2.add, *case.inputs, buffer(case.shape, case.dtype)), np.asarray)


PEERS = [
    Peer("OpenCV", {"add_plain/i8": add_plain, "add_plain/f32": add_plain}),
    Peer(
        "OpenCV",
        {
            "sum_f32": partial(per_channel, cv2.sumElems),
            "mean_i8": partial(per_channel, cv2.mean),
            "max_f32": max_f32,
            "max_i8": max_i8,
            "argmax_f32": argmax,
        },
        takes=lambda case: case.outer == 1 and 1 < case.inner <= MOST_CHANNELS,
    ),
]
