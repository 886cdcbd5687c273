"""Runs a program, and measures its CPU time and peak memory.

Linux counts a parent's memory into its child's peak. So this file, which imports nothing large, is
run as a script in between.
"""

import json
import resource
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Finished:
    stdout: str
    stderr: str
    cpu_seconds: float
    peak_megabytes: float


def run(*command: object) -> Finished:
    """Raises with the program's own message if it fails."""
    line = [sys.executable, "-S", __file__, *map(str, command)]
    done = subprocess.run(line, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return Finished(**json.loads(done.stdout))


if __name__ == "__main__":
    child = subprocess.run(sys.argv[1:], capture_output=True, encoding="utf-8")
    if child.returncode:
        sys.exit((child.stderr.strip().splitlines() or [f"exit status {child.returncode}"])[-1])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = usage.ru_utime + usage.ru_stime
    print(json.dumps(vars(Finished(child.stdout, child.stderr, seconds, peak / 1e6))))
