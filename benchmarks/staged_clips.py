"""Seeded clips that each pose one problem: an occluder, a look-alike or a turning target."""

import cmath
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from keepsight.core.box import Box
from keepsight.core.kalman import wrap

_SIZE, _FRAMES = (600, 420), 48
_MIDDLE = complex(*_SIZE) / 2
_EVENT = 24  # the frame where the target is in the middle


class Moment(NamedTuple):
    frame: NDArray[np.uint8]  # BGR
    box: Box  # around the whole target, hidden or not
    angle: float  # degrees clockwise since the first frame
    visible: float  # the share of the target that shows


def occlusion_clip(seed: int) -> Iterator[Moment]:
    """The target passes behind a wall two to three widths long, which takes about 15 frames."""
    stage = _Stage(seed)
    length = stage.width * stage.rng.uniform(2, 3)
    path = stage.path(length / stage.rng.uniform(13.5, 16.5))
    wall = make_texture(stage.rng, (round(length), round(stage.width * 4)), 25).convert("RGBA")
    for number in range(_FRAMES):
        yield stage.shoot(path(number), 0, (wall, _MIDDLE, math.degrees(stage.heading)))


def look_alike_clip(seed: int) -> Iterator[Moment]:
    """A mirrored twin crosses in front of the target."""
    stage = _Stage(seed)
    path, twin = (
        stage.path(stage.width / 7),
        stage.sprite.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    )
    course = cmath.rect(stage.width / 7, stage.heading + stage.rng.uniform(1.5, 4.8))
    for number in range(_FRAMES):
        yield stage.shoot(path(number), 0, (twin, _MIDDLE + course * (number - _EVENT), 0))


def turning_clip(seed: int) -> Iterator[Moment]:
    """The target turns by 2 to 6 degrees a frame, either way, at an uneven pace."""
    stage = _Stage(seed)
    path, rate = stage.path(stage.width / 12), stage.rng.uniform(2, 6) * stage.rng.choice([-1, 1])
    for number in range(_FRAMES):
        yield stage.shoot(path(number), rate * (number + 3 * math.sin(number / 8)))


_Prop = tuple[Image.Image, complex, float]  # a picture, its centre and its angle


class _Stage:
    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self._background = make_texture(rng, _SIZE, 90)
        self.width = rng.uniform(34, 48)
        self.heading = rng.uniform(-0.6, 0.6) + math.pi * int(rng.integers(2))
        self.sprite = make_sprite(
            rng, (round(self.width), round(self.width * rng.uniform(0.7, 1.4)))
        )
        self._grain = rng.normal(0, 2.5, (_SIZE[1] + _FRAMES, _SIZE[0], 1)).round().astype(np.int16)

    def path(self, speed: float) -> Callable[[int], complex]:
        """Places by frame: a gentle curve through the middle."""
        bend, velocity = self.rng.uniform(-0.004, 0.004), cmath.rect(speed, self.heading)

        def place(number: int) -> complex:
            time = number - _EVENT
            return _MIDDLE + velocity * complex(time, bend * time**2)

        return place

    def shoot(self, place: complex, angle: float, front: _Prop | None = None) -> Moment:
        picture, showing = self._background.copy(), Image.new("L", _SIZE)
        target, corner = _posed(self.sprite, place, angle)
        picture.paste(target, corner, target)
        showing.paste(255, corner, target)
        x, y, width, height = Box.bounding(np.argwhere(np.asarray(target)[..., 3].T > 127) + corner)
        box = Box(x, y, width + 1, height + 1)
        if front:
            prop, corner = _posed(*front)
            picture.paste(prop, corner, prop)
            showing.paste(0, corner, prop)
        visible = float(np.asarray(showing).sum() / np.asarray(target)[..., 3].sum())
        grain = self._grain[self.rng.integers(_FRAMES) :][: _SIZE[1]]
        frame = (np.asarray(picture)[..., ::-1] + grain).clip(0, 255).astype(np.uint8)
        return Moment(frame, box, wrap(angle), visible)


def _posed(
    picture: Image.Image, centre: complex, angle: float
) -> tuple[Image.Image, tuple[int, int]]:
    """The picture turned clockwise, and where its corner goes."""
    turned = picture.rotate(-angle, Image.Resampling.BILINEAR, expand=True)
    return turned, (round(centre.real - turned.width / 2), round(centre.imag - turned.height / 2))


def make_texture(
    rng: Generator, size: tuple[int, int], shapes: int, spread: float = 28
) -> Image.Image:
    """Clouds of one colour, strewn with spots and strokes."""
    colour = rng.uniform(60, 190, 3)
    clouds = (colour + rng.normal(0, spread / 2, (6, 8, 3))).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(clouds).resize(size, Image.Resampling.BICUBIC)
    pen, reach = ImageDraw.Draw(picture), math.sqrt(size[0] * size[1] / shapes)
    for _ in range(shapes):
        x, y = rng.uniform(0, size).tolist()
        width, height = rng.uniform(0.2, 0.9, 2) * reach
        shade = colour + rng.normal(0, spread) + rng.normal(0, spread / 2, 3)
        draw = (pen.ellipse, pen.rectangle, pen.line)[rng.integers(3)]
        fill = tuple(shade.clip(0, 255).astype(int).tolist())
        draw((x - width / 2, y - height / 2, x + width / 2, y + height / 2), fill, width=3)
    return picture.filter(ImageFilter.GaussianBlur(0.7))


def make_sprite(rng: Generator, size: tuple[int, int]) -> Image.Image:
    """A lumpy, boldly patterned object with a dark rim."""
    large = (3 * size[0], 3 * size[1])
    turns = np.linspace(0, math.tau, 48, endpoint=False)
    lumps = [rng.uniform(0, 0.09) * np.sin(n * turns + rng.uniform(0, 7)) for n in (2, 3, 5)]
    radius = 1 + np.sum(lumps, 0)
    outline = np.stack([np.cos(turns), np.sin(turns)], 1) * radius[:, None]
    outline = ((outline - outline.min(0)) / np.ptp(outline, axis=0) * large).ravel().tolist()
    sprite, mask = make_texture(rng, large, 16, spread=65), Image.new("L", large)
    ImageDraw.Draw(sprite).polygon(outline, outline=(25, 25, 25), width=4)
    ImageDraw.Draw(mask).polygon(outline, 255)
    sprite.putalpha(mask)
    return sprite.reduce(3)
