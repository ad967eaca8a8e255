"""The order in which a frame's tiles are searched, for a lost target or for distractors."""

import math

import numpy as np

from keepsight.core.box import Box
from keepsight.core.frame import Frame

_MOST_TILES = 64  # along one side; beyond that, only those around the target's last box


class Tiles:
    """Tiles that cover the frame. All get their turn, and those near the target's last box more.

    `across` and `down` are the most that their centres may lie apart, in pixels.
    """

    def __init__(self, frame: Frame, last: Box, across: float, down: float) -> None:
        (x, y), self._last = last.centre, last
        columns, rows = _centres(frame.width, across, x), _centres(frame.height, down, y)
        self._centres = np.stack(np.meshgrid(columns, rows), 2).reshape(-1, 2)
        tiles_away = np.hypot(*((self._centres - (x, y)) / (across, down)).T)
        self._urgency = 1 / (1.5 + tiles_away) ** 2
        self._waited = np.full(len(self._centres), 4.0)

    def nearest(self, count: int) -> list[Box]:
        """A box of the target's size in the middle of each of the nearest tiles."""
        return [self._box(tile) for tile in (-self._urgency).argsort(kind="stable")[:count]]

    def next(self) -> Box:
        """A box of the target's size in the middle of the tile whose turn it is."""
        self._waited += 1
        tile = (self._waited**2 * self._urgency).argmax()
        self._waited[tile] = 0
        return self._box(tile)

    def _box(self, tile: np.intp) -> Box:
        x, y = self._centres[tile].tolist()
        return Box.around(x, y, *self._last[2:])


def _centres(length: int, step: float, near: float) -> list[float]:
    count = math.ceil(length / step)
    every = ((index + 0.5) * length / count for index in range(count))
    return sorted(every, key=lambda centre: abs(centre - near))[:_MOST_TILES]
