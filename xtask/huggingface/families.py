"""Quantizes a tiny model of each family, loads it in transformers, and compares it with the float.

A case is right if it loads, has every weight close to the float model's, and runs wherever the
float model runs on plain tokens or a photo. `families.txt` must accept no family with a wrong case.
"""

import collections
import copy
import math
import multiprocessing
import re
import subprocess
import tempfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import tiny
import torch
import transformers
from safetensors import safe_open

SECONDS_FOR_A_FAMILY = 120
# What each weight must keep, in dB. One that is lost or misplaced has 0 or less.
WEIGHT_FLOORS = {"int8": 30.0, "fp8": 25.0, "int4": 15.0}
# A random model may blow up any rounding, so the output is compared with that of the float model
# with the loaded weights. Where the loader builds other modules, it has only to resemble the float.
SAME_OUTPUT, SIMILAR_OUTPUT = 60.0, 10.0
# How the command says that the table does not accept a family.
NOT_ACCEPTED = re.compile(r"to load a quantized")


class Case(NamedTuple):
    name: str
    source: str
    weights: str
    flags: tuple[str, ...] = ()


class Outcome(NamedTuple):
    case: str
    verdict: str
    detail: str = ""
    is_forced: bool = False


def sqnr(wanted: torch.Tensor, found: torch.Tensor) -> float:
    wanted, found = (torch.nan_to_num(x.double(), 0, 0, 0) for x in (wanted, found))
    signal, noise = float(wanted.square().sum()), float((wanted - found).square().sum())
    return 10 * math.log10(max(signal, 1e-300) / noise) if noise else math.inf


def first_output(model: Any) -> torch.Tensor:
    inputs: dict[str, Any] = {"input_ids": torch.arange(3, 19)[None]}
    if model.main_input_name == "pixel_values":
        side = getattr(model.config, "image_size", 64)
        shape = side if isinstance(side, list | tuple) else (side, side)
        inputs = {"pixel_values": torch.randn(1, 3, *shape, generator=torch.manual_seed(0))}
    torch.manual_seed(0)
    reply = {"decoder_input_ids": torch.arange(3, 9)[None]}
    with torch.no_grad():
        outputs = model(**inputs, **(reply if model.config.is_encoder_decoder else {}))
    return next(value for value in outputs.values() if torch.is_tensor(value))


def generate(model: Any) -> None:
    model.generate(input_ids=torch.arange(3, 19)[None], max_new_tokens=2)


def generates(model: Any) -> bool:
    try:
        generate(model)
    except Exception:
        return False
    return True


def judge(model: Any, wanted: torch.Tensor | None, folder: Path, weights: str) -> str:
    """Raises, or returns the figures."""
    loaded, loading = type(model).from_pretrained(folder, output_loading_info=True)
    if missing := sorted(loading["missing_keys"]):
        raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
    before, after = model.state_dict(), loaded.state_dict()
    if wanted is None and before.keys() != after.keys():
        raise ValueError("it has other weights, and no output to compare")
    worst, name = min((sqnr(before[name], after[name]), name) for name in before.keys() & after)
    if not worst >= WEIGHT_FLOORS[weights]:
        raise ValueError(f"{name} has {worst:.1f} dB")
    if wanted is None:
        return f"weights {worst:.0f} dB"
    floor = SIMILAR_OUTPUT
    if before.keys() == after.keys():
        twin = copy.deepcopy(model)
        twin.load_state_dict(after)
        wanted, floor = first_output(twin), SAME_OUTPUT
    if not (output := sqnr(wanted, first_output(loaded))) >= floor:
        raise ValueError(f"the output has {output:.1f} dB")
    if weights == "int8" and generates(model):
        generate(loaded)
    return f"weights {worst:.0f} dB, and it runs"


def names_in(folder: Path) -> list[str]:
    with safe_open(folder / "model.safetensors", "pt") as file:
        return list(file.keys())


def cases(model: Any, scratch: Path) -> Iterator[Case]:
    model.save_pretrained(scratch / "float")
    names = names_in(scratch / "float")
    has_head = any(name.endswith(("lm_head.weight", "embed_out.weight")) for name in names)
    yield Case("int8", "float", "int8")
    yield Case("fp8", "float", "fp8", ("--head",) if has_head else ())
    yield Case("int4 but for a block", "float", "int4", ("--exclude", "*.0.*"))
    # Newer checkpoints store the experts of a block as transformers holds them: in one tensor.
    is_fused = any(".experts." in name and x.ndim == 3 for name, x in model.named_parameters())
    if is_fused and any(".experts.0." in name for name in names):
        model.save_pretrained(scratch / "fused", save_original_format=False)
        yield Case("int4 from fused experts", "fused", "int4")


def outcomes(qcalib: str, family: str, scratch: Path) -> Iterator[Outcome]:
    try:
        model = tiny.make(family)
        wanted_cases = list(cases(model, scratch))
    except Exception as problem:
        yield Outcome("", "not made", repr(problem))
        return
    try:
        wanted = first_output(model)
    except Exception:
        wanted = None
    for number, case in enumerate(wanted_cases):
        folder = scratch / str(number)
        command = [qcalib, "quantize", str(scratch / case.source), "-o", str(folder), "-q"]
        command += ["--threads", "1", "--weights", case.weights, *case.flags]
        done = subprocess.run(command, capture_output=True, text=True)
        if is_forced := bool(NOT_ACCEPTED.search(done.stderr)):
            done = subprocess.run([*command, "--force"], capture_output=True, text=True)
        if done.returncode:
            verdict = "refused" if done.returncode == 1 else "wrong"
            yield Outcome(case.name, verdict, done.stderr.split(": ", 2)[-1], is_forced)
            continue
        try:
            yield Outcome(case.name, "right", judge(model, wanted, folder, case.weights), is_forced)
        except Exception as problem:
            yield Outcome(case.name, "wrong", repr(problem), is_forced)


def work(qcalib: str, family: str, scratch: Path, pipe: Connection) -> None:
    pipe.send(list(outcomes(qcalib, family, scratch)))


def isolated(qcalib: str, family: str) -> list[Outcome]:
    """In a process of its own, since a family may hang or take all memory."""
    context = multiprocessing.get_context("fork")
    reading, writing = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as scratch:
        worker = context.Process(target=work, args=(qcalib, family, Path(scratch), writing))
        worker.start()
        writing.close()
        try:
            if reading.poll(SECONDS_FOR_A_FAMILY):
                return reading.recv()
        except EOFError:
            pass
        finally:
            worker.kill()
            worker.join()
    return [Outcome("", "not made", "it hung or crashed")]


def standing(found: list[Outcome]) -> str:
    verdicts = [outcome.verdict for outcome in found]
    is_forced = any(outcome.is_forced for outcome in found)
    if "wrong" in verdicts:
        return "refused, and wrong with --force" if is_forced else "WRONG"
    if "right" in verdicts:
        return "refused, but right with --force" if is_forced else "right"
    return verdicts[0]


def run(qcalib: str, chosen: list[str]) -> bool:
    transformers.utils.logging.disable_progress_bar()
    # What this imports, the workers need not.
    with tempfile.TemporaryDirectory() as scratch:
        list(outcomes(qcalib, "llama", Path(scratch)))
    tally: collections.Counter[str] = collections.Counter()
    for family in chosen or tiny.families():
        found = isolated(qcalib, family)
        tally[standing(found)] += 1
        print(f"{family}: {standing(found)}", flush=True)
        for case, verdict, detail, _ in found:
            print(f"    {case}: {verdict}: {' '.join(detail.split())[:200]}", flush=True)
    print("; ".join(f"{count} {name}" for name, count in tally.most_common()))
    # A family that is asked for by name must be accepted.
    return tally["right"] == len(chosen) if chosen else not tally["WRONG"]
