"""The crops and the grid of cells that the `default` network is trained and run on."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box

STRIDE = 16
SEARCH_SIDES = {"small": 96, "middle": 128, "large": 160}  # unless a model has its own


@dataclass(frozen=True)
class Grid:
    """Sizes in crop pixels. Both crops are scaled so that the target's `Box.size` is `target`."""

    template: int = 80
    search: int = 160
    target: float = 45.0

    def __deepcopy__(self, memo: object) -> Grid:
        return self

    @property
    def cells(self) -> int:
        """Cells along one side of the search crop."""
        return self.search // STRIDE

    @cached_property
    def centres(self) -> NDArray[np.float32]:
        """Where each row or column of cells lies in the search crop."""
        return np.arange(self.cells, dtype=np.float32) * STRIDE + np.float32(0.5)

    @cached_property
    def anchors(self) -> NDArray[np.float32]:
        """What turns the network's boxes, which are relative to their cells, into the crop's."""
        x, y = np.meshgrid(self.centres, self.centres)
        return np.pad(np.stack([x.ravel(), y.ravel()], 1), ((0, 0), (0, 2)))

    @cached_property
    def neighbours(self) -> list[NDArray[np.intp]]:
        """For each of the flattened cells, the 3x3 cells around it."""
        index = np.arange(self.cells**2).reshape(self.cells, self.cells)
        return [
            index[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].ravel()
            for row, column in np.ndindex(index.shape)
        ]

    @cached_property
    def outside(self) -> NDArray[np.float32]:
        """For each cell, 1 at the cells that are not among the 5x5 around it."""
        places = np.indices((self.cells, self.cells)).reshape(2, -1, 1)
        return (np.abs(places - places.swapaxes(1, 2)).max(0) > 2).astype(np.float32)

    def bump(self, x: float, y: float, sigma: float) -> NDArray[np.float32]:
        """A Gaussian of height 1 at (x, y), over the flattened cells."""
        down, across = np.exp(((self.centres - _column(y, x)) / sigma) ** 2 * -0.5)
        return (down[:, None] * across).ravel()

    def filter_goals(self, box: Box) -> NDArray[np.float32]:
        """What the online filter learns to answer, (cells², 2): a peak, and each cell's cover."""
        x, y = box.centre
        distance = np.abs(self.centres - _column(y, x))
        reach = _column(box.height / 2, box.width / 2)
        down, across = ((reach - distance) / STRIDE + 0.5).clip(0, 1)
        return np.stack([self.bump(x, y, 0.65 * STRIDE), (down[:, None] * across).ravel()], 1)


@cache
def shared(grid: Grid) -> Grid:
    """One object for all equal grids, so that trackers share its tables."""
    return grid


def _column(top: float, bottom: float) -> NDArray[np.float32]:
    return np.array([[top], [bottom]], np.float32)
