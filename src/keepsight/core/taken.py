"""The boxes that other targets hold in a frame."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from keepsight.core.box import Box


class Taken:
    """`boxes` by their holders' names, with `room` for more. Those of `ignored` do not count."""

    def __init__(self, boxes: Mapping[Any, Box], room: int = 0) -> None:
        self.boxes: dict[Hashable, Box] = {}
        self.ignored: Collection[Hashable] = ()
        self._names: list[Hashable] = []
        self._corners = np.empty((4, len(boxes) + room))
        for name, box in boxes.items():
            self.add(name, box)

    def add(self, name: Hashable, box: Box) -> None:
        self._corners[:, len(self._names)] = box.x, box.y, box.x + box.width, box.y + box.height
        self._names.append(name)
        self.boxes[name] = box

    def within(self, region: Box) -> list[Box]:
        """The boxes that touch the region."""
        return [self.boxes[name] for name in self.holders(region)]

    def holders(self, region: Box) -> list[Any]:
        """The names of those boxes."""
        if not self._names:
            return []
        x, y, width, height = region
        left, top, right, bottom = self._corners[:, : len(self._names)]
        touching = (left < x + width) & (right > x) & (top < y + height) & (bottom > y)
        names = (self._names[index] for index in np.flatnonzero(touching))
        return [name for name in names if name not in self.ignored]
