"""Turning, stretching and bending a view, and painting it into a crop."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn import functional

from keepsight.core.box import Box
from keepsight.training.data.pack import View

Points = NDArray[np.float64]


@dataclass(frozen=True)
class Pose:
    """A change of shape about an object's centre, in units of the object's size.

    The bend is two sinusoidal shears in turn, so it has an exact inverse. The slide moves the
    object's middle between its fixed edges, much as turning in depth does.
    """

    angle: float = 0.0
    stretch: float = 0.0  # the log of the change in aspect
    shear: float = 0.0
    mirrored: bool = False
    bend: tuple[float, float] = (0.0, 0.0)
    slide: tuple[float, float] = (0.0, 0.0)
    waves: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)  # two rates, two phases

    @classmethod
    def random(cls, rng: Generator) -> Self:
        angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.04 else rng.normal(0, 0.08)
        waves = (rng.uniform(2, 7), rng.uniform(2, 7), rng.uniform(0, 7), rng.uniform(0, 7))
        return cls(angle, rng.normal(-0.05, 0.2), 0, rng.random() < 0.5, waves=waves)

    def changed(self, rng: Generator, amount: float) -> Self:
        """This pose some time later. An `amount` of 1 is a large change."""
        turn, stretch, shear, bend_x, bend_y, slide_x, slide_y = rng.normal(0, amount, 7).tolist()
        return replace(
            self,
            angle=self.angle + turn * (1.3 if rng.random() < 0.11 else 0.18),
            stretch=self.stretch + 0.25 * stretch,
            shear=self.shear + 0.1 * shear,
            mirrored=self.mirrored != (rng.random() < 0.2 * amount),
            bend=(self.bend[0] + 0.08 * bend_x, self.bend[1] + 0.06 * bend_y),
            slide=(self.slide[0] + 0.3 * slide_x, self.slide[1] + 0.18 * slide_y),
        )

    @cached_property
    def matrix(self) -> Points:
        cos, sin, wide = math.cos(self.angle), math.sin(self.angle), math.exp(self.stretch / 2)
        shape = [[-wide if self.mirrored else wide, self.shear], [0, 1 / wide]]
        return np.array([[cos, -sin], [sin, cos]]) @ shape

    def apply(self, points: Points) -> Points:
        x, y = points.T
        x = x + self.bend[0] * np.sin(self.waves[0] * y + self.waves[2])
        y = y + self.bend[1] * np.sin(self.waves[1] * x + self.waves[3])
        return np.stack([x, y], 1) @ self.matrix.T

    def undo(self, x: NDArray[np.float32], y: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        (a, b), (c, d) = self.matrix.tolist()
        area = a * d - b * c
        x, y = d / area * x - b / area * y, a / area * y - c / area * x
        if any(self.bend):
            y -= self.bend[1] * np.sin(self.waves[1] * x + self.waves[3])
            x -= self.bend[0] * np.sin(self.waves[0] * y + self.waves[2])
        return [x, y]


class Placement:
    """A view in a pose, put so that the box around `outline` has this centre and `Box.size`.

    `margins` move that box's left, top, right and bottom outwards by shares of its sides,
    as one person draws boxes tighter or looser than another.
    """

    def __init__(
        self,
        view: View,
        pose: Pose,
        centre: Points,
        size: float,
        outline: Points | None = None,
        margins: Points | None = None,
    ) -> None:
        # A slide would move a part away from its outline.
        self.view, self.pose = view, pose if outline is None else replace(pose, slide=(0, 0))
        whole = Box.bounding(view.outline)
        self._origin, self._unit = whole.centre, whole.size
        self._reach = np.divide(whole[2:], 2 * whole.size)
        self._slide = np.clip(self.pose.slide, -0.45, 0.45)  # past 0.5 the picture folds over
        box = Box.bounding(self._posed(view.outline if outline is None else outline))
        if margins is not None:
            left, top, right, bottom = margins[[2, 1, 0, 3]] if pose.mirrored else margins
            x, y, w, h = box
            box = Box(x - left * w, y - top * h, w * (1 + left + right), h * (1 + top + bottom))
        self._scale = size / box.size
        self._offset = centre - np.multiply(box.centre, self._scale)
        self.box = Box.around(
            centre[0], centre[1], box.width * self._scale, box.height * self._scale
        )

    def _posed(self, points: Points) -> Points:
        """Where these points of the view appear. The first step undoes `_grid`'s slide."""
        source, slide, reach = (points - self._origin) / self._unit, self._slide, self._reach
        rest = source - slide * reach
        return self.pose.apply(2 * rest / (1 + np.sqrt(1 - 4 * slide * rest / reach)))

    def _grid(self, left: int, top: int, right: int, bottom: int) -> torch.Tensor:
        """Where `grid_sample` finds these pixels of the crop in the view."""
        (offset_x, offset_y), scale = self._offset.tolist(), float(self._scale)
        x = (np.arange(left, right, dtype=np.float32) + (0.5 - offset_x)) / scale
        y = (np.arange(top, bottom, dtype=np.float32) + (0.5 - offset_y)) / scale
        source = self.pose.undo(x[None], y[:, None])
        for along, slide, reach in zip(
            source, self._slide.tolist(), self._reach.tolist(), strict=True
        ):
            if slide:
                along += np.maximum(reach - along**2 / reach, 0) * slide
        extent = self.view.pixels.shape[:0:-1]
        grid = np.empty((bottom - top, right - left, 2), np.float32)
        for axis, (along, origin, length) in enumerate(
            zip(source, self._origin, extent, strict=True)
        ):
            along *= 2 * self._unit / length
            np.add(along, 2 * origin / length - 1, out=grid[..., axis])
        return torch.from_numpy(grid)[None]

    def picture(self, side: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The whole view as a crop, mirrored past its edges, and where the crop is within them."""
        grid = self._grid(0, 0, side, side)
        pixels = functional.grid_sample(
            self.view.pixels[None], grid, padding_mode="reflection", align_corners=False
        )
        within = np.abs(grid[0].numpy()) <= 1
        return pixels[0], torch.from_numpy(within[..., 0] & within[..., 1]).float()

    def paste(self, canvas: torch.Tensor, gain: torch.Tensor | None = None) -> None:
        """Paint the object alone, its colours multiplied by `gain`."""
        box = Box.bounding(self._posed(self.view.outline) * self._scale + self._offset)
        x, y, width, height = Box.around(*box.centre, box.width * 1.15 + 4, box.height * 1.15 + 4)
        left, top, right, bottom = (
            min(max(round(edge), 0), canvas.shape[1]) for edge in (x, y, x + width, y + height)
        )
        if left == right or top == bottom:
            return
        grid = self._grid(left, top, right, bottom)
        pixels, mask = (
            functional.grid_sample(layer[None], grid, align_corners=False)[0]
            for layer in (self.view.pixels, self.view.silhouette)
        )
        coloured = pixels if gain is None else (pixels * gain).clamp_(max=255)
        canvas[:, top:bottom, left:right].lerp_(coloured, mask)
