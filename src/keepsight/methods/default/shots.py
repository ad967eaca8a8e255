"""Noticing a cut from one shot to another."""

import math
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from keepsight.core.frame import Frame
from keepsight.methods.default.colours import histogram

_CUT_BELOW, _CUT_DROP = 0.35, 0.4  # the correlation of two frames, and its fall from the usual
_RATE = 0.3  # of the usual correlation's running mean
_ALIKE_FROM = 0.8  # the match of two shots' colours


class Cut(Enum):
    """Where a cut leads, by the frame's colours."""

    ALIKE = auto()  # to a shot like the last
    AWAY = auto()  # to another scene
    BACK = auto()  # from another scene to the one that was remembered


class Shots:
    """Compares a few hundred pixels of each frame with the last one's, whatever the brightness."""

    def __init__(self, frame: Frame) -> None:
        down, across = max(1, frame.height // 12), max(1, frame.width // 16)
        self._lattice = np.s_[down // 2 :: down, across // 2 :: across]
        self._usual = 0.5
        self._take(frame)
        self.remember()

    def cut(self, frame: Frame) -> Cut | None:
        """Call it for every frame. A plain frame, such as a black one, is no new shot.

        In footage whose frames always differ, as at a low rate, only new colours are a cut.
        """
        last, pattern, usual = self._sample, self._pattern, self._usual
        self._take(frame)
        power = math.sqrt(float(pattern @ pattern) * float(self._pattern @ self._pattern))
        if power <= 25 * len(pattern):
            return None
        correlation = float(pattern @ self._pattern) / power
        self._usual += _RATE * (correlation - usual)
        if correlation >= _CUT_BELOW:
            return None
        if _alike(last, self._sample):
            return Cut.ALIKE if correlation < usual - _CUT_DROP else None
        return Cut.BACK if _alike(self._remembered, self._sample) else Cut.AWAY

    def remember(self) -> None:
        """Keep the last frame's colours, as those of the target's own scene."""
        self._remembered = self._sample

    def _take(self, frame: Frame) -> None:
        self._sample = Frame(frame.pixels[self._lattice].copy(), frame.rgb)
        values = self._sample.pixels[..., frame.rgb[1]].ravel()
        self._pattern: NDArray[np.float64] = values - values.sum() / len(values)


def _alike(*samples: Frame) -> bool:
    one, other = (histogram(each.as_rgb().reshape(-1, 3).T - np.float32(128)) for each in samples)
    return float(one @ other) >= _ALIKE_FROM
