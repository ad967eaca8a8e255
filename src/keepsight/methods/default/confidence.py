"""The calibrated probability that the reported box is on the target."""

import math
from typing import NamedTuple

from keepsight.core.estimate import logistic

# A slide onto something else shows for a moment and then lasts, so rivals are long remembered.
_SLOW, _QUICK = 0.02, 0.15


class Cues(NamedTuple):
    constant: float
    evidence: float
    rivalry: float  # the log of the slow mean of the belief that went to other peaks
    worst: float  # the log of the highest that the quick mean of that has been
    unseen: float  # the log of one more than the frames since the target was seen


# A logistic regression, which `benchmarks/absence.py --fit` prints.
_WEIGHTS = Cues(constant=-0.89, evidence=0.22, rivalry=-0.23, worst=-0.48, unseen=-0.23)


class Confidence:
    """It only reports: the method decides nothing by it, so a new fit changes no box here."""

    def __init__(self) -> None:
        self._slow = self._quick = self._worst = 0.0
        self.cues: Cues

    def update(self, evidence: float, share: float, unseen: int) -> float:
        self._slow += _SLOW * (1 - share - self._slow)
        self._quick += _QUICK * (1 - share - self._quick)
        self._worst = max(self._worst, self._quick)
        rivalry, worst = math.log(self._slow + 0.01), math.log(self._worst + 0.01)
        self.cues = Cues(1.0, evidence, rivalry, worst, math.log1p(min(unseen, 100)))
        return logistic(sum(weight * cue for weight, cue in zip(_WEIGHTS, self.cues, strict=True)))
