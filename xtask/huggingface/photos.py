"""Compares our pixels with those of every image processor of transformers that has defaults."""

import collections
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image, ImageDraw

Settings = dict[str, Any]

# In levels from 0 to 255. The rest is room for float arithmetic.
TOLERANCE = 2.01
# Each is tried on top of small sizes, where the class has that setting.
CHANGES: list[Settings] = [
    {},
    {"size": 50},
    {"size": 50, "max_size": 60},
    {"size": [45, 61]},
    {"size": {"height": 47, "width": 47}},
    {"size": {"shortest_edge": 50, "longest_edge": 66}},
    {"size": {"max_height": 50, "max_width": 60}},
    {"do_resize": False},
    {"do_center_crop": True, "crop_size": {"height": 33, "width": 77}},
    {"do_center_crop": False},
    {"do_pad": True},
    {"do_pad": True, "pad_size": {"height": 150, "width": 160}},
    {"do_pad": False},
    {"do_rescale": False},
    {"do_normalize": False},
    {"do_normalize": True, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.6, 0.5, 0.4]},
    {"resample": 0},
    {"resample": 1},
    {"resample": 3},
    {"crop_pct": 0.8},
    {"size_divisor": 7, "do_pad": True},
    {"keep_aspect_ratio": True, "ensure_multiple_of": 14},
    {"limit_type": "min", "limit_side_len": 130},
    {"limit_type": "resize_long", "limit_side_len": 200, "max_side_limit": 150},
    {"rescale_offset": True, "include_top": False},
    {"do_thumbnail": False},
    {"do_flip_channel_order": False},
]
SMALL: Settings = {"resize_short": 56, "limit_side_len": 70}


def picture(width: int, height: int) -> Image.Image:
    """Smooth colours, some grain and sharp edges."""
    random = np.random.default_rng(width)
    coarse = Image.fromarray(random.integers(0, 256, (5, 7, 3), dtype=np.uint8))
    smooth = np.array(coarse.resize((width, height), Image.Resampling.BICUBIC))
    grainy = (smooth + random.normal(0, 8, smooth.shape)).clip(0, 255)
    photo = Image.fromarray(grainy.astype(np.uint8))
    box = (width // 4, height // 4, width // 2, height // 2)
    ImageDraw.Draw(photo).ellipse(box, fill="white", outline="black", width=2)
    return photo


def processors() -> list[str]:
    is_one = [name for name in dir(transformers) if name.endswith("ImageProcessor")]
    return [name for name in is_one if name not in ("AutoImageProcessor", "BaseImageProcessor")]


def smaller(sides: Any) -> Any:
    values = dict(sides) if not isinstance(sides, int) else {"height": sides, "width": sides}
    return {key: 40 + side // 32 for key, side in values.items()}


def trials(processor: Any) -> Iterator[tuple[Settings, str]]:
    """A file with only the class, one as transformers saves it, and changed ones."""
    named = {"image_processor_type": type(processor).__name__}
    yield named, "wide.png"
    yield json.loads(processor.to_json_string()), "tall.png"
    sizes = [key for key in ("size", "crop_size", "pad_size") if getattr(processor, key, None)]
    small = named | {key: smaller(getattr(processor, key)) for key in sizes}
    small |= {key: value for key, value in SMALL.items() if hasattr(processor, key)}
    if processor.do_convert_rgb:
        yield small, "clear.png"
    for number, change in enumerate(CHANGES):
        if not change or hasattr(processor, next(iter(change))):
            yield small | change, ("small.png", "narrow.png")[number % 2]


def theirs(kind: Any, settings: Settings, photo: Image.Image) -> np.ndarray:
    without_ocr = {"apply_ocr": False} if hasattr(kind, "apply_ocr") else {}
    processor = kind.from_dict(settings | without_ocr)
    pixels = processor(photo, return_tensors="pt")["pixel_values"].float().numpy()
    return pixels[0].transpose(1, 2, 0)


def ours(program: str, config: Path, photo: Path) -> np.ndarray | None:
    done = subprocess.run([program, config, photo], capture_output=True)
    if done.returncode == 1:
        return None
    done.check_returncode()
    shape, _, values = done.stdout.partition(b"\n")
    return np.frombuffer(values, np.float32).reshape([int(side) for side in shape.split()])


def distance(kind: Any, settings: Settings, photo: Path, found: np.ndarray) -> float | None:
    """In levels. None if transformers takes no such settings."""
    try:
        wanted = theirs(kind, settings, Image.open(photo))
        black, white = (
            theirs(kind, settings, Image.new("RGB", (64, 64), colour)) for colour in (0, "white")
        )
    except Exception:
        return None
    if wanted.shape != found.shape:
        return float("inf")
    level = np.abs(white - black).max(axis=(0, 1)) / 255
    return float((np.abs(wanted - found) / level).max())


def judge(program: str, name: str, scratch: Path) -> tuple[str, str]:
    try:
        kind = getattr(transformers, name)
        processor = kind()
    except Exception as problem:
        return "not made", repr(problem)[:100]
    config = scratch / "preprocessor_config.json"
    distances: list[tuple[float, str]] = []
    refusals = 0
    for settings, photo in trials(processor):
        config.write_text(json.dumps(settings))
        found = ours(program, config, scratch / photo)
        if found is None and not distances:
            return "refused", ""
        refusals += found is None
        apart = None if found is None else distance(kind, settings, scratch / photo, found)
        if apart is None and not distances:
            return "WRONG", "transformers gives no single photo to compare with"
        if apart is not None:
            distances.append((apart, f"{photo} with {settings}"))
    wrong = [
        f"\n    {apart:.1f} on {trial}" for apart, trial in distances if not apart <= TOLERANCE
    ]
    detail = f"at most {max(distances)[0]:.1f} in {len(distances)} trials; {refusals} refused"
    return "WRONG" if wrong else "right", detail + "".join(wrong)


def run(program: str, chosen: list[str]) -> bool:
    tally: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sizes = {"wide": (451, 300), "tall": (203, 517), "small": (113, 74), "narrow": (59, 127)}
        for name, size in sizes.items():
            picture(*size).save(scratch / f"{name}.png")
        clear = picture(90, 70)
        clear.putalpha(Image.linear_gradient("L").resize(clear.size))
        clear.save(scratch / "clear.png")
        for name in [f"{name}ImageProcessor" for name in chosen] or processors():
            verdict, detail = judge(program, name, scratch)
            tally[verdict] += 1
            print(f"{name}: {verdict} {detail}", flush=True)
    print("; ".join(f"{count} {name}" for name, count in tally.most_common()))
    return tally["right"] == len(chosen) if chosen else not tally["WRONG"]
