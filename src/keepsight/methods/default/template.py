"""The network's description of the target, from the first frame and from recent ones."""

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.crop import Window, crop
from keepsight.core.frame import Frame
from keepsight.core.runtime import Graph
from keepsight.methods.default.grid import Grid

_RATE = 0.3  # of the running mean of recent descriptions


class Template:
    """`parts` are inputs of the search graph, with these `shapes`."""

    def __init__(self, graph: Graph, grid: Grid, stretch: float, frame: Frame, box: Box) -> None:
        self._graph, self._grid, self._stretch = graph, grid, stretch
        self.shapes = graph.outputs
        self.parts = self._first = self._recent = self._describe(frame, box)

    def update(self, frame: Frame, box: Box, share: float) -> None:
        """Blend this frame in. Recent frames get `share`, and the first frame the rest."""
        self._recent = _blend(self._recent, self._describe(frame, box), _RATE)
        self.parts = _blend(self._first, self._recent, share)
        for name, part in zip(self._graph.outputs, self.parts, strict=True):
            if name.endswith("_keys"):  # whose products with the search's are cosines
                part /= np.linalg.norm(part, axis=2, keepdims=True) + 1e-9

    def _describe(self, frame: Frame, box: Box) -> list[NDArray[np.float32]]:
        window = Window.around(box, self._grid.target, self._grid.template, self._stretch)
        size = np.array([window.to_crop(box)[2:]], np.float32)
        return self._graph(crop(frame, window)[None], size)


def _blend(
    old: list[NDArray[np.float32]], new: list[NDArray[np.float32]], share: float
) -> list[NDArray[np.float32]]:
    return [before + share * (after - before) for before, after in zip(old, new, strict=True)]
