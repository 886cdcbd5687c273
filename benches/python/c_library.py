"""Calls into C libraries whose functions return 0 on success."""

import ctypes
from typing import Any


class Library:
    """A shared library. Plain integers are passed as C `int`."""

    def __init__(self, file: str) -> None:
        self.functions = ctypes.CDLL(file)

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.functions[name](*arguments):
            raise RuntimeError(f"{name} failed with status {status}")
