"""Real photos and text that need no download.

The text comes with the interpreter, so scores compare within one Python version only.
"""

from functools import cache
from importlib.resources import files
from pydoc_data.topics import topics

import numpy as np
from feeds import Array
from numpy.typing import ArrayLike
from PIL import Image

# No photo is in both lists.
PHOTOS = {
    "calibration": [
        "astronaut.png",
        "coffee.png",
        "china.jpg",
        "rocket.jpg",
        "ihc.png",
        "brick.png",
        "coins.png",
        "hubble_deep_field.jpg",
    ],
    "check": [
        "chelsea.png",
        "flower.jpg",
        "motorcycle_left.png",
        "camera.png",
        "retina.jpg",
        "grass.png",
        "page.png",
        "clock_motion.png",
    ],
}
SIDE = 224
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@cache
def open_photo(name: str) -> Image.Image:
    if name in ("china.jpg", "flower.jpg"):
        folder = files("sklearn") / "datasets/images"
    else:
        folder = files("skimage") / "data"
    with (folder / name).open("rb") as file:
        return Image.open(file).convert("RGB")


def crop(split: str, index: int, rng: np.random.Generator, side: int = SIDE) -> Image.Image:
    """A random square of one of the split's photos, which are taken in turn."""
    photo = open_photo(PHOTOS[split][index % len(PHOTOS[split])])
    size = min(photo.size) * rng.uniform(0.4, 1)
    x, y = (rng.uniform(0, extent - size) for extent in photo.size)
    return photo.resize((side, side), Image.Resampling.BICUBIC, (x, y, x + size, y + size))


def pixels(
    image: Image.Image, mean: ArrayLike = IMAGENET_MEAN, std: ArrayLike = IMAGENET_STD
) -> Array:
    """A batch of one, channels first."""
    normalized = (np.asarray(image) / 255 - np.asarray(mean)) / np.asarray(std)
    return normalized.transpose(2, 0, 1)[None].astype("f4", order="C")


@cache
def prose() -> tuple[str, ...]:
    """The paragraphs of Python's built-in help that are not code or tables, sorted."""
    texts = {" ".join(p.split()) for text in topics.values() for p in text.split("\n\n")}
    return tuple(
        text
        for text in sorted(texts)
        if len(text) > 60 and sum(c.isalpha() or c == " " for c in text) / len(text) > 0.93
    )


def paragraph(split: str, rng: np.random.Generator) -> str:
    """No paragraph is in both splits."""
    return str(rng.choice(prose()[split == "check" :: 2]))
