"""Arrays as the native module borrows them: flat, aligned and in this machine's byte order."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

CodeType = Literal["i8", "u8"]


def flat(x: NDArray[Any], dtype: DTypeLike, order: Literal["C", "K"] = "C") -> NDArray[Any]:
    """A view if there can be one."""
    if not np.can_cast(x.dtype, dtype, "same_kind"):
        raise TypeError(f"expected values that convert to {np.dtype(dtype)}, found {x.dtype}")
    return np.require(x.ravel(order), dtype, ["C", "A"])


def floats(x: ArrayLike, order: Literal["C", "K"] = "C") -> NDArray[Any]:
    """float16 stays as it is, and any other real type becomes float32."""
    x = np.asarray(x)
    return flat(x, np.float16 if x.dtype == np.float16 else np.float32, order)
