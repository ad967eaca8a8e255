"""How much a sighting looks and behaves like the target."""

import math

import numpy as np

from keepsight.core.box import Box
from keepsight.methods.default.search import Sighting

_RATE = 0.1  # of every running mean here


class Habits:
    """How the target usually looks and scores, over the frames that were learnt from."""

    def __init__(self, first: Sighting) -> None:
        self._colours, self._lessons = first.colours, 0
        self._odds, self._response, self._match = 3.0, 0.5, 0.9

    def evidence(self, seen: Sighting, expected: Box, *, hidden: bool) -> float:
        """Rough log odds. The network's own are lowered by all that is unusual about the sighting.

        `hidden` says that the target was out of sight in the last frame.
        """
        odds, found = seen.log_odds, seen.found
        response = min(max(seen.response / max(self._response, 0.1), 0.0), 1.2)
        discolouring = max(0.0, self._match - float(seen.colours @ self._colours))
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
        rate, colours = max(_RATE, 1 / (1 + self._lessons)), seen.colours
        self._odds += rate * (seen.log_odds - self._odds)
        self._response += rate * (seen.response - self._response)
        self._match += rate * (float(colours @ self._colours) - self._match)
        self._colours = np.sqrt((1 - rate) * self._colours**2 + rate * colours**2)
