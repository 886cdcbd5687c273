"""The parts of `cargo xtask onnx`. Arguments: the part, the driver, a filter, and models."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import onnx
import schema
from case import Case, run_in_onnxruntime
from driver import Driver
from nodes import has_float_output, is_random, node_cases
from variants import variant_cases

LEAST_RIGHT = {"builtin": 950, "onnxruntime": 1100}
MUTATIONS = 100_000


def is_clean(counts: Counter[str]) -> bool:
    return counts["wrong"] + counts["crashed"] == 0


def check_nodes(driver: Driver, words: str) -> bool:
    cases = [case for case in node_cases() if words in case.name]
    fixed = [case for case in cases if not is_random(case)]
    print(f"{len(cases) - len(fixed)} cases are left out, since their outputs are random")
    passed = True
    for runner, least in LEAST_RIGHT.items():
        print("With a float output:")
        counts = driver.tally(filter(has_float_output, fixed), runner, bool(words))
        print("With other outputs:")
        others = driver.tally((c for c in fixed if not has_float_output(c)), runner, bool(words))
        passed &= is_clean(counts + others) and (bool(words) or counts["right"] >= least)
    return passed


def check_variants(driver: Driver, words: str) -> bool:
    cases = (case for case in variant_cases() if words in case.name)
    return is_clean(driver.tally(cases, "builtin", bool(words)))


def run_test(name: str, cases: Iterable[Case], folder: Path, **settings: str) -> bool:
    """Saves the cases' models, and runs a test of qcalib-onnx that reads them."""
    for index, case in enumerate(cases):
        onnx.save(case.model, folder / f"{index}.onnx")
    command = [
        "cargo",
        "test",
        "-q",
        "-p",
        "qcalib-onnx",
        name,
        "--",
        "--include-ignored",
        "--nocapture",
    ]
    environment = os.environ | {"QCALIB_MODELS": str(folder)} | settings
    return subprocess.run(command, env=environment, check=False).returncode == 0


def check_opsets(folder: Path, words: str) -> bool:
    """Each variant, raised and folded, must be valid and give in ONNX Runtime what it gave."""
    cases = [c for c in variant_cases() if words in c.name and c.model.opset_import[0].version < 21]
    for case in cases:
        for port, output in zip(case.model.graph.output, case.outputs, strict=True):
            assert output is not None
            element = onnx.helper.np_dtype_to_tensor_dtype(output.dtype)
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, [None] * output.ndim))
    if not run_test("a_folder_of_models_is_rewritten", cases, folder):
        return False
    counts: Counter[str] = Counter()
    for path in sorted(folder.glob("*.*.onnx")):
        case, model = cases[int(path.name.split(".")[0])], onnx.load(path)
        try:
            onnx.checker.check_model(model, full_check=True)
            fault = case.fault(run_in_onnxruntime(model, case.inputs))
        except Exception as error:  # Their errors share no other base class.
            fault = str(error)
        counts["wrong" if fault else "right"] += 1
        if fault:
            print(f"{case.name}, in opset {model.opset_import[0].version}: {fault[:200]}")
    print(f"{len(cases)} models, in opsets 13 and 21: {dict(counts)}")
    return is_clean(counts) and counts["right"] > 0


def check_mutations(folder: Path, words: str) -> bool:
    cases = [*node_cases(), *variant_cases()]
    small = (case for case in cases if words in case.name and case.model.ByteSize() < 4096)
    return run_test("mutated_models", small, folder, QCALIB_MUTATIONS=str(MUTATIONS))


def main(part: str, program: str, words: str, *models: str) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if part in ("opsets", "mutations"):
            return (check_opsets if part == "opsets" else check_mutations)(folder, words)
        driver = Driver(Path(program), folder)
        if part == "schema":
            return schema.check(driver, [Path(model) for model in models])
        return (check_nodes if part == "nodes" else check_variants)(driver, words)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
