"""Checks that a model is written back with nothing lost, whatever fields it has."""

from pathlib import Path
from random import Random
from typing import Any

import onnx
from driver import Driver


def fill(message: Any, random: Random, seen: set[str], within: tuple[str, ...] = ()) -> None:
    """Sets every field to a value that needs its full width. Of a `oneof`, it picks one."""
    descriptor = message.DESCRIPTOR
    chosen = [random.choice(group.fields) for group in descriptor.oneofs]
    for field in descriptor.fields:
        if field.containing_oneof and field not in chosen:
            continue
        place = getattr(message, field.name)
        if field.message_type:
            # A message may lie in another of its kind, but no deeper.
            if len(within) == len(set(within)):
                inner = place.add() if field.is_repeated else place
                inner.SetInParent()
                fill(inner, random, seen, (*within, descriptor.full_name))
                seen.add(field.full_name)
            continue
        values = {
            field.TYPE_STRING: f"é{field.number}",
            field.TYPE_BYTES: b"\xff\x00",
            field.TYPE_FLOAT: 0.1,
            field.TYPE_DOUBLE: 0.1,
            field.TYPE_INT32: -(2**30),
            field.TYPE_INT64: -(2**62),
            field.TYPE_UINT64: 2**63 + 1,
            # A default must stay present.
            field.TYPE_ENUM: 0,
        }
        if field.is_repeated:
            place.extend([values[field.type]] * 2)
        else:
            setattr(message, field.name, values[field.type])
        seen.add(field.full_name)


def field_names(descriptors: Any) -> set[str]:
    own = {field.full_name for each in descriptors for field in each.fields}
    return own.union(*(field_names(each.nested_types) for each in descriptors))


def survives(driver: Driver, path: Path) -> bool:
    copy = driver.folder / "copy.onnx"
    status, why = driver.ask("copy", path, copy)
    is_same = status == "ok" and onnx.load(path) == onnx.load(copy)
    print(f"{path}: {'the same' if is_same else f'not the same: {why}'}")
    return is_same


def check(driver: Driver, models: list[Path]) -> bool:
    seen: set[str] = set()
    model, path = onnx.ModelProto(), driver.folder / "every field.onnx"
    # Each round adds one more of every repeated field, with other choices.
    for seed in range(3):
        fill(model, Random(seed), seen)
    model.ir_version = onnx.IR_VERSION
    path.write_bytes(model.SerializeToString())
    messages = onnx.ModelProto.DESCRIPTOR.file.message_types_by_name.values()
    missed = field_names(messages) - seen
    print(f"{len(seen)} fields are set, and {len(missed)} are not", *sorted(missed))
    results = [survives(driver, each) for each in [path, *models]]
    return all(results) and not missed
