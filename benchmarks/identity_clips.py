"""Seeded clips in which a tracker can lose its target's identity: twins, crowds and fast balls."""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from staged_clips import make_sprite, make_texture

from keepsight import Box, Estimate, Tracker
from keepsight.evaluation.confidence import ON_TARGET_ABOVE

Pixels = NDArray[np.uint8]
Placed = Box | tuple[Image.Image, Box]  # a box alone shows the stage's own sprite


class Clip(NamedTuple):
    frames: list[Pixels]  # BGR
    paths: list[list[Box]]  # each object's box in each frame, the target's first

    def follow(self, **options: Any) -> list[Estimate]:
        """The target's estimate in each frame, from a `Tracker` with these keywords."""
        tracker = Tracker(self.frames[0], box := self.paths[0][0], **options)
        return [Estimate.given(box), *map(tracker.update, self.frames[1:])]


def held(estimates: Iterable[Estimate], path: Iterable[Box]) -> NDArray[np.bool_]:
    """In which frames the estimate is trusted, and on the object that takes this path."""
    pairs = zip(estimates, path, strict=True)
    return np.array([e.trusted and e.box.overlap(box) > ON_TARGET_ABOVE for e, box in pairs])


class Stage:
    """A background and a sprite, either of which is generated unless it is given."""

    def __init__(
        self,
        seed: int,
        size: tuple[int, int] = (400, 240),
        *,
        ground: Image.Image | None = None,
        sprite: Image.Image | None = None,
    ) -> None:
        self.rng, (self.width, self.height) = np.random.default_rng(seed), size
        self.ground = ground.resize(size) if ground else make_texture(self.rng, size, 60)
        self.sprite = sprite.convert("RGBA") if sprite else make_sprite(self.rng, (64, 64))
        self._grain = self.rng.integers(0, 6, (self.height + 32, self.width, 3), np.uint8)

    def shoot(self, *placed: Placed) -> Pixels:
        """One frame. Later objects are in front."""
        picture = self.ground.copy()
        for each in placed:
            sprite, box = (self.sprite, each) if isinstance(each, Box) else each
            x, y, width, height = map(round, box)
            shown = sprite.resize((width, height), Image.Resampling.BILINEAR)
            picture.paste(shown, (x, y), shown)
        pixels = np.frombuffer(picture.tobytes("raw", "BGR"), np.uint8)
        grain = self._grain[self.rng.integers(32) :][: self.height]
        return pixels.clip(0, 250).reshape(grain.shape) + grain

    def film(self, *paths: Sequence[Box]) -> Clip:
        """The sprite on each of these paths."""
        return Clip([self.shoot(*boxes) for boxes in zip(*paths, strict=True)], [*map(list, paths)])


def boxes_at(places: Iterable[complex], width: float = 36, height: float = 36) -> list[Box]:
    """Boxes around centres whose real part is across, and imaginary part down."""
    return [Box.around(place.real, place.imag, width, height) for place in map(complex, places)]


def glide(start: complex, velocity: complex, frames: int, side: float = 36) -> list[Box]:
    """A square's steady path. The velocity is in pixels a frame."""
    return boxes_at(start + velocity * np.arange(frames), side, side)


def twin_clip(stage: Stage, apart: float, size: tuple[float, float] = (36, 36)) -> Clip:
    """The target leaves by the right edge. Its twin paces about, `apart` sizes behind its start."""
    side, times = max(size), np.arange(70)
    start = complex(stage.width - 2 * side, 0.55 * stage.height)
    target = start + side / 8 * (times - 8).clip(0)
    twin = start - apart * side + 0.4 * side * (np.exp(times * 0.1j) - 1 - 1j)
    return stage.film(boxes_at(target, *size), boxes_at(twin, *size))


def crowd_clip(stage: Stage, count: int, frames: int, side: float = 36) -> Clip:
    """Twins start on a ring, and swing through its middle at their own paces."""
    middle, times = complex(stage.width, stage.height) / 2, np.arange(frames)
    reach, paths = min(stage.width, stage.height) / 2 - 0.7 * side, []
    for index in range(count):
        way, pace = cmath.rect(reach, math.tau * index / count), stage.rng.uniform(0.03, 0.06)
        swing = np.cos(pace * times) + 1j * stage.rng.uniform(-0.4, 0.4) * np.sin(pace * times)
        paths.append(boxes_at(middle + way * swing, side, side))
    return stage.film(*paths)


def slip_clip(stage: Stage) -> Clip:
    """Two twins vanish on frame 11, and come back moved so that the wrong one is the nearer."""
    later, level = np.arange(30) > 11, stage.height * 0.5j
    clip = stage.film(*(boxes_at(x - way * later + level) for x, way in ((150, 38), (195, 23))))
    clip.frames[11] = stage.shoot()
    return clip


def ball_clip(stage: Stage, side: int, speed: float, frames: int = 50) -> Clip:
    """A plain ball that bounces between the frame's edges, at `speed` of its widths a frame."""
    ball = Image.new("RGBA", (64, 64))
    colour = stage.rng.permutation([250, 30, stage.rng.integers(256)])
    ImageDraw.Draw(ball).ellipse((0, 0, 63, 63), tuple(colour.tolist()))
    free = cmath.rect(speed * side, stage.rng.uniform(0.2, 0.7)) * np.arange(frames)
    across, down = (
        room - np.abs((way + room / 4) % (2 * room) - room) + 2 * side
        for way, room in ((free.real, stage.width - 4 * side), (free.imag, stage.height - 4 * side))
    )
    path = boxes_at(across + 1j * down, side, side)
    return Clip([stage.shoot((ball, box)) for box in path], [path])
