"""The `qcalib` command."""

import signal
import sys

from qcalib import _native
from qcalib._sources import find_onnxruntime


def main() -> None:
    # Python's own handler would wait for the job to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    find_onnxruntime()
    sys.exit(_native.command(["qcalib", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
