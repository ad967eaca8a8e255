"""How much a sighting looks and behaves like the target."""

import math

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.methods.default.search import Sighting

_RATE = 0.1  # of every running mean here
_STEPS = np.linspace(0.15, 0.85, 8)
_STRIPES = np.arange(64) // 32 * 64  # a box's upper and lower half are counted apart
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_LIGHTS, _TINTS = np.array([150, 300, 500]), np.array([-0.03, 0.03, 0.11])


class Habits:
    """How the target usually looks and scores, over the frames that were learnt from."""

    def __init__(self, first: Sighting) -> None:
        self._colours, self._lessons = _colours(first), 0
        self._odds, self._response, self._match = 3.0, 0.5, 0.9

    def evidence(self, seen: Sighting, expected: Box, *, hidden: bool) -> float:
        """Rough log odds. The network's own are lowered by all that is unusual about the sighting.

        `hidden` says that the target was out of sight in the last frame.
        """
        odds, found = _log_odds(seen), seen.found
        response = min(max(seen.response / max(self._response, 0.1), 0.0), 1.2)
        discolouring = max(0.0, self._match - float(_colours(seen) @ self._colours))
        reshaping = abs(math.log(found.width / expected.width))
        reshaping += abs(math.log(found.height / expected.height))
        distance = math.dist(found.centre, expected.centre) / expected.size
        return (
            0.6 * odds
            + 0.8 * math.log(seen.share + 0.02)
            + 1.5 * response
            - 0.2 * max(0.0, self._odds - odds)
            - 4.0 * discolouring
            - min(reshaping, 1.5)
            - 0.5 * min(distance, 1.0)
            + (-0.7 if hidden else 0.8)
        )

    def learn(self, seen: Sighting) -> None:
        self._lessons += 1
        rate, colours = max(_RATE, 1 / (1 + self._lessons)), _colours(seen)
        self._odds += rate * (_log_odds(seen) - self._odds)
        self._response += rate * (seen.response - self._response)
        self._match += rate * (float(colours @ self._colours) - self._match)
        self._colours = np.sqrt((1 - rate) * self._colours**2 + rate * colours**2)


def _log_odds(seen: Sighting) -> float:
    return min(max(math.log(seen.odds), -6.0), 6.0)


def _colours(seen: Sighting) -> NDArray[np.float64]:
    """The roots of a histogram of the box's middle; the product of two says how alike they are."""
    x, y, width, height = seen.box
    rows, columns = (_STEPS * height + y).astype(np.intp), (_STEPS * width + x).astype(np.intp)
    samples = seen.pixels.take(rows, 1, mode="clip").take(columns, 2, mode="clip")
    light, red, yellow = _OPPONENTS @ samples.reshape(3, -1)
    light += 3 * 128
    tints = _TINTS.searchsorted(np.array([red, yellow]) / (light + 60))
    bins = _LIGHTS.searchsorted(light) * 16 + tints[0] * 4 + tints[1] + _STRIPES
    return np.sqrt(np.bincount(bins, minlength=128) / 64)
