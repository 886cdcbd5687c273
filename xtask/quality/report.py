"""Tables, and the failures that end a run with exit status 1."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tabulate import tabulate


class Report:
    def __init__(self) -> None:
        self.failures: list[str] = []

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        table = tabulate(rows, header, "github", disable_numparse=True)
        print(f"\n{title}\n\n{table}", flush=True)

    def require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            self.failures.append(otherwise)

    @contextmanager
    def attempt(self, what: str, *, is_ours: bool = True) -> Iterator[None]:
        """Goes on after an error, which fails the run unless it is a peer's."""
        try:
            yield
        except Exception as error:
            message = f"{what}: {' '.join(str(error).split())[:400]}"
            print(message, file=sys.stderr, flush=True)
            self.require(not is_ours, message)
