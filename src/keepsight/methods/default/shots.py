"""Noticing a cut from one shot to another."""

import math

import numpy as np
from numpy.typing import NDArray

from keepsight.core.frame import Frame

_CUT_BELOW = 0.35  # the correlation of two frames


class Shots:
    """Compares a few hundred pixels of each frame with the last one's, whatever the brightness."""

    def __init__(self, frame: Frame) -> None:
        down, across = max(1, frame.height // 12), max(1, frame.width // 16)
        self._lattice = np.s_[down // 2 :: down, across // 2 :: across]
        self._last = self._glimpse(frame)

    def changed(self, frame: Frame) -> bool:
        """Call it for every frame. A plain frame, such as a black one, is no new shot."""
        last, self._last = self._last, self._glimpse(frame)
        power = math.sqrt(float(last @ last) * float(self._last @ self._last))
        return power > 25 * len(last) and float(last @ self._last) < _CUT_BELOW * power

    def _glimpse(self, frame: Frame) -> NDArray[np.float64]:
        values = frame.pixels[(*self._lattice, frame.rgb[1])].ravel()
        return values - values.sum() / len(values)
