"""The calibrated probability that the reported box is on the target."""

import math
from typing import NamedTuple

from keepsight.core.estimate import logistic

_RECENT_RATE = 0.1


class Cues(NamedTuple):
    constant: float
    evidence: float
    recent: float  # the evidence's running mean
    rivalry: float  # the running mean of the belief that went to other peaks
    unseen: float  # the log of one more than the frames since the target was seen


# A logistic regression, which `benchmarks/absence.py --fit` prints.
_WEIGHTS = Cues(constant=1.25, evidence=0.37, recent=-0.04, rivalry=-10.87, unseen=-0.07)


class Confidence:
    """It only reports: the method decides nothing by it, so a new fit changes no box here."""

    def __init__(self) -> None:
        self.cues = Cues(1.0, 4.0, 4.0, 0.0, 0.0)

    def update(self, evidence: float, share: float, unseen: int) -> float:
        recent = self.cues.recent + _RECENT_RATE * (evidence - self.cues.recent)
        rivalry = self.cues.rivalry + _RECENT_RATE * (1 - share - self.cues.rivalry)
        self.cues = Cues(1.0, evidence, recent, rivalry, math.log1p(min(unseen, 100)))
        return logistic(sum(weight * cue for weight, cue in zip(_WEIGHTS, self.cues, strict=True)))
