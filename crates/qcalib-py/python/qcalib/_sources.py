"""Models and feeds in the forms that callers hold, as what a job reads."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qcalib import _native
from qcalib._arrays import flat


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class DataReader(Protocol):
    def get_next(self) -> Any: ...


StrPath = str | os.PathLike[str]
Model = StrPath | ModelProto
Feed = Mapping[str, ArrayLike] | NDArray[Any]
Feeds = StrPath | Feed | Iterable[StrPath | Feed] | DataReader


def path_or_bytes(model: Model) -> str | bytes:
    return model.SerializeToString() if isinstance(model, ModelProto) else os.fsdecode(model)


def feed_paths(feeds: Feeds, spools: ExitStack) -> list[str]:
    """Goes through `feeds` once. Those in memory become files, which last as long as `spools`."""
    items: Iterable[Any]
    if isinstance(feeds, DataReader):
        items = iter(feeds.get_next, None)
    elif isinstance(feeds, str | os.PathLike | Mapping) or hasattr(feeds, "__array__"):
        items = [feeds]
    else:
        items = feeds
    spool = spools.enter_context(closing(_native.Spool()))
    paths: dict[str, None] = {}
    for item in items:
        path = item if isinstance(item, str | os.PathLike) else spool.push(_arrays(item))
        paths[os.fspath(path)] = None
    if not paths:
        raise ValueError("there are no feeds: has this reader or generator been used already?")
    return list(paths)


def _arrays(feed: Feed) -> list[tuple[str, tuple[int, ...], NDArray[Any]]]:
    if not isinstance(feed, Mapping) and not hasattr(feed, "__array__"):
        raise TypeError(
            f"a feed is a dict of arrays, an array or a path, not {type(feed).__name__}"
        )
    named = feed if isinstance(feed, Mapping) else {"input": feed}
    arrays = {name: np.asarray(values) for name, values in named.items()}
    return [
        (name, x.shape, flat(x, np.int64 if x.dtype.kind in "biu" else np.float32))
        for name, x in arrays.items()
    ]


def find_onnxruntime() -> None:
    """Points `ORT_DYLIB_PATH` at the installed package's library, unless it is set."""
    if "ORT_DYLIB_PATH" not in os.environ and (spec := find_spec("onnxruntime")) and spec.origin:
        folder = Path(spec.origin).with_name("capi")
        for library in (*folder.glob("libonnxruntime.*"), *folder.glob("onnxruntime.dll")):
            os.environ["ORT_DYLIB_PATH"] = str(library)
