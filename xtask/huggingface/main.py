"""Compares qcalib with transformers: `main.py PART PROGRAM [NAME...]`."""

import importlib
import os
import sys
import warnings

if __name__ == "__main__":
    # A default configuration may name a model of the Hub, and a forked worker can use no threads.
    os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "HF_DEACTIVATE_ASYNC_LOAD": "1"}
    os.environ |= {"TRANSFORMERS_VERBOSITY": "critical", "TQDM_DISABLE": "1"}
    warnings.filterwarnings("ignore")
    part, program, *chosen = sys.argv[1:]
    sys.exit(0 if importlib.import_module(part).run(program, chosen) else 1)
