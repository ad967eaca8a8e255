"""How much a candidate looks and moves like an object that is being followed."""

import math

import numpy as np

from keepsight.core.box import Box
from keepsight.methods.default.candidates import Candidate

_RATE = 0.1  # of every running mean here
_SURE = 6.0  # the network's log odds beyond which more says little


class Appearance:
    """Running statistics of an object's colours and scores."""

    def __init__(self, first: Candidate, log_odds: float = 3.0) -> None:
        self.colours, self._updates = first.colours, 0
        self.log_odds, self._response, self._match = log_odds, 0.5, 0.9

    def discolouring(self, candidate: Candidate) -> float:
        """How much less than usual the candidate's colours match, from 0 to 1."""
        return max(0.0, self._match - float(candidate.colours @ self.colours))

    def response(self, candidate: Candidate) -> float:
        """The online filter's response, over its usual one."""
        return min(max(candidate.response / max(self._response, 0.1), 0.0), 1.2)

    def evidence(self, candidate: Candidate, expected: Box, *, hidden: bool) -> float:
        """Rough log odds of being the target: the network's, lowered by all that is unusual.

        `hidden` says that the target was out of sight in the last frame.
        """
        odds = _bounded(candidate.log_odds)
        return (
            0.6 * odds
            + 0.8 * math.log(candidate.share + 0.02)
            + 1.5 * self.response(candidate)
            - 0.2 * max(0.0, self.log_odds - odds)
            - 4.0 * self.discolouring(candidate)
            - min(reshaping(candidate.box, expected), 1.5)
            - 0.5 * min(distance(candidate.box, expected), 1.0)
            + (-0.7 if hidden else 0.8)
        )

    def claim(self, candidate: Candidate, expected: Box, away: float) -> float:
        """A score that decides which of several objects gets a candidate.

        `away` is the candidate's distance from the object's predicted place, in its sizes.
        """
        odds = _bounded(candidate.log_odds)
        return (
            0.5 * odds
            + 8 * float(candidate.colours @ self.colours)
            - 3 * away
            - reshaping(candidate.box, expected)
        )

    def update(self, candidate: Candidate) -> None:
        self._updates += 1
        rate, colours = max(_RATE, 1 / (1 + self._updates)), candidate.colours
        self.log_odds += rate * (_bounded(candidate.log_odds) - self.log_odds)
        self._response += rate * (candidate.response - self._response)
        self._match += rate * (float(colours @ self.colours) - self._match)
        self.colours = np.sqrt((1 - rate) * self.colours**2 + rate * colours**2)


def distance(box: Box, expected: Box) -> float:
    """Between their centres, in the expected box's sizes."""
    return math.dist(box.centre, expected.centre) / expected.size


def reshaping(box: Box, expected: Box) -> float:
    """The sum of the changes in log width and log height."""
    return abs(math.log(box.width / expected.width)) + abs(math.log(box.height / expected.height))


def _bounded(log_odds: float) -> float:
    return min(max(log_odds, -_SURE), _SURE)
