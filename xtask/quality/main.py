"""Scores activation ranges by the int8 model that ONNX Runtime builds from them.

`cargo xtask quality` drives this script.
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import minilm
import resnet18
import runtime
from safetensors.numpy import save_file
from scorer import Scorer
from workload import Workload

WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "resnet18": resnet18.load,
    "minilm": minilm.load,
    "minilm-padded": minilm.load_padded,
}


def dump(workload: Workload, folder: Path, samples: int | None) -> None:
    folder.mkdir(parents=True)
    for index, tensors in enumerate(islice(runtime.activations(workload), samples)):
        save_file(tensors, folder / f"batch{index:03}.safetensors")


def score(workload: Workload, args: argparse.Namespace) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        scorer = Scorer(workload, args.store, Path(scratch))
        peers = [
            scorer.score_calibrator(name, symmetric=args.symmetric) for name in args.calibrator
        ]
        ours = [scorer.score_cache(path, symmetric=args.symmetric) for path in args.cache]
    return peers + ours


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("seed", type=int, help="which draw of calibration inputs")
    commands = parser.add_subparsers(dest="command", required=True)

    dumping = commands.add_parser("dump", help="write a file of activations per input")
    dumping.add_argument("folder", type=Path, help="must not exist yet")
    dumping.add_argument("--samples", type=int, help="stop after this many inputs")

    scoring = commands.add_parser(
        "score", help="print a JSON list of SQNRs: the calibrators', then the caches'"
    )
    scoring.add_argument("store", type=Path, help="where results are remembered")
    scoring.add_argument("--symmetric", action="store_true", help="int8, not uint8")
    scoring.add_argument("--calibrator", action="append", default=[])
    scoring.add_argument("--cache", action="append", default=[], type=Path)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    # ONNX Runtime logs the same advice on every call.
    logging.disable(logging.WARNING)
    workload = WORKLOADS[args.workload](args.seed)
    if args.command == "dump":
        dump(workload, args.folder, args.samples)
    else:
        print(json.dumps(score(workload, args)))


if __name__ == "__main__":
    main()
