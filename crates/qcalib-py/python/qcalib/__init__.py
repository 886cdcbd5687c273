"""Takes a neural network from float to int8 and below."""

from qcalib import kernels, results, stats
from qcalib._collector import Collector
from qcalib._jobs import QualityWarning, calibrate, collect, compare, quantize
from qcalib._native import VERSION

__version__ = VERSION
__all__ = [
    "Collector",
    "QualityWarning",
    "calibrate",
    "collect",
    "compare",
    "kernels",
    "quantize",
    "results",
    "stats",
]
