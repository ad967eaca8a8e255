"""Axis-aligned boxes."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Box(NamedTuple):
    """A box in pixels from the picture's top left corner, counted from 0."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> Self:
        """The box of this size whose centre is (x, y)."""
        return cls(x - width / 2, y - height / 2, width, height)

    @classmethod
    def bounding(cls, points: ArrayLike) -> Self:
        """The smallest box that holds these (x, y) points."""
        corners = np.asarray(points, dtype=float).reshape(-1, 2)
        (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
        return cls(left, top, right - left, bottom - top)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def size(self) -> float:
        """One length for the box: a square's side, and enough for a crop to hold a thin box."""
        return size_of(self.width, self.height)

    def towards(self, other: Box, share: float) -> Box:
        """The box that is this share of the way to the other."""
        return Box(*(own + share * (end - own) for own, end in zip(self, other, strict=True)))

    def moved(self, way: complex) -> Box:
        """The box after a move whose real part is across, and imaginary part down."""
        return Box(self.x + way.real, self.y + way.imag, self.width, self.height)

    def shared_area(self, other: Box) -> float:
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return across * down if across > 0 and down > 0 else 0.0

    def overlap(self, other: Box) -> float:
        """Intersection over union. For two boxes this is far quicker than the arrays' `overlap`."""
        shared = self.shared_area(other)
        return shared and shared / (self.area + other.area - shared)


def size_of[Lengths: Any](width: Lengths, height: Lengths) -> Lengths:
    """`Box.size`, of any number of boxes."""
    margin = (width + height) / 2
    return ((width + margin) * (height + margin)) ** 0.5 / 2


def overlap(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of (..., 4) arrays of boxes; 0 where either is empty or NaN.

    >>> float(overlap((0, 0, 2, 2), (1, 0, 2, 2)).round(3))
    0.333
    """
    ax, ay, aw, ah = np.moveaxis(np.asarray(first, dtype=float), -1, 0)
    bx, by, bw, bh = np.moveaxis(np.asarray(second, dtype=float), -1, 0)
    across = np.minimum(ax + aw, bx + bw) - np.maximum(ax, bx)
    down = np.minimum(ay + ah, by + bh) - np.maximum(ay, by)
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    union = aw * ah + bw * bh - shared
    ratio = np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
    return np.asarray(np.minimum(ratio, 1))
