"""Generated clips whose truth is known."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from keepsight.core.box import Box


def drifting_fish(
    frames: int = 180, size: tuple[int, int] = (640, 360), seed: int = 0
) -> Iterator[tuple[NDArray[np.uint8], Box]]:
    """BGR frames of an orange fish that swims, turns and grows among others, and its box."""
    rng = np.random.default_rng(seed)
    water = _water(rng, size)
    others = [(_fish(colour, ()), rng.uniform(0, 7, 3)) for colour in ("teal", "slateblue", "gray")]
    target = _fish("darkorange", (50, 95)), np.array([-1.2, 0.0, 0.0])
    for number in range(frames):
        picture = water.copy()
        for sprite, phases in (*others, target):
            x, y, swell = np.sin(phases + number * np.array([0.022, 0.05, 0.031])).tolist()
            length = size[1] * (0.21 + 0.05 * swell)
            shown = sprite.rotate(18 * y, Image.Resampling.BILINEAR, expand=True)
            shown = shown.crop(shown.getbbox())
            width, height = (round(side * length / sprite.width) for side in shown.size)
            shown = shown.resize((width, height), Image.Resampling.BILINEAR)
            left = round(size[0] * (0.5 + 0.36 * x) - width / 2)
            top = round(size[1] * (0.5 + 0.28 * y) - height / 2)
            picture.paste(shown, (left, top), shown)
        yield np.array(picture)[..., ::-1].copy(), Box(left, top, width, height)


def _water(rng: Generator, size: tuple[int, int]) -> Image.Image:
    depth = np.linspace((60, 150, 185), (10, 50, 95), 9)[:, None] + rng.normal(0, 9, (9, 16, 1))
    water = Image.fromarray(depth.clip(0, 255).astype(np.uint8))
    water = water.resize(size, Image.Resampling.BICUBIC)
    pen, (width, height) = ImageDraw.Draw(water), size
    for x, tall, phase, green in rng.uniform(0, 1, (45, 4)).tolist():
        stem = [
            (width * (x + 0.012 * math.sin(step + 7 * phase)), height * (1 - tall * step / 22))
            for step in range(12)
        ]
        pen.line(stem, (20, int(80 + 70 * green), 70), max(1, height // 70), "curve")
    return water


def _fish(colour: str, stripes: tuple[int, ...]) -> Image.Image:
    sprite = Image.new("RGBA", (200, 120))
    pen = ImageDraw.Draw(sprite)
    pen.polygon([(0, 20), (65, 60), (0, 100), (14, 60)], colour, "black", 3)
    pen.polygon([(80, 30), (100, 0), (145, 22)], colour, "black", 3)
    pen.ellipse((40, 16, 199, 112), colour, "black", 3)
    for left in stripes:
        pen.arc((left, 18, left + 50, 110), -70, 70, "white", 11)
    pen.ellipse((163, 44, 181, 62), "black", "white", 3)
    return sprite
