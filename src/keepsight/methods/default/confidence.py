"""The calibrated probability that the reported box is on the target."""

import math
from typing import NamedTuple

from keepsight.core.estimate import logistic
from keepsight.methods.default.search import Sighting

# A slide onto something else shows for a moment and then lasts, so most cues have a long memory.
_SLOW, _QUICK = 0.02, 0.15


class Cues(NamedTuple):
    constant: float
    evidence: float
    odds: float  # the slow mean of the network's log odds
    rivalry: float  # the log of the slow mean of the belief that went to other peaks
    worst: float  # the log of the highest that the quick mean of that has been
    unseen: float  # the log of one more than the frames since the target was seen


# A logistic regression, which `benchmarks/absence.py --fit` prints.
_WEIGHTS = Cues(constant=-0.5, evidence=0.3, odds=0.1, rivalry=-0.3, worst=-0.3, unseen=-0.3)


class Confidence:
    """It only reports: the method decides nothing by it, so a new fit changes no box here."""

    def __init__(self, first: Sighting) -> None:
        self._odds, self._slow, self._quick, self._worst = first.log_odds, 0.0, 0.0, 0.0
        self.cues: Cues

    def update(self, evidence: float, seen: Sighting, unseen: int) -> float:
        self._odds += _SLOW * (seen.log_odds - self._odds)
        self._slow += _SLOW * (1 - seen.share - self._slow)
        self._quick += _QUICK * (1 - seen.share - self._quick)
        self._worst = max(self._worst, self._quick)
        rivalry, worst = math.log(self._slow + 0.01), math.log(self._worst + 0.01)
        self.cues = Cues(1.0, evidence, self._odds, rivalry, worst, math.log1p(min(unseen, 100)))
        return logistic(sum(weight * cue for weight, cue in zip(_WEIGHTS, self.cues, strict=True)))
