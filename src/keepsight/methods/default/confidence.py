"""The calibrated probability that the reported box is on the target."""

import math

from keepsight.core.estimate import logistic
from keepsight.core.model import Model

# A slide onto something else shows for a moment and then lasts, so ambiguity is long remembered.
_SLOW, _QUICK = 0.02, 0.15

COEFFICIENTS = {
    "constant": -0.89,
    "evidence": 0.22,
    "ambiguity": -0.23,  # the log of the slow mean of the belief that went to other peaks
    "worst": -0.48,  # the log of the highest that the quick mean of that has been
    "unseen": -0.23,  # the log of one more than the frames since the target was seen
}
"""A logistic regression, for a model that has none of its own."""


class Confidence:
    """The chance that the box is on an object like the target, times the chance that it is the one.

    It only reports: the method decides nothing by it, so a new fit changes no box.
    """

    def __init__(self, model: Model) -> None:
        self._slow = self._quick = self._worst = 0.0
        self._coefficients = [
            model.number("confidence", cue, default=value, signed=True)
            for cue, value in COEFFICIENTS.items()
        ]

    def update(self, evidence: float, share: float, unseen: int, identity: float) -> float:
        """`identity` is the log odds that the object is the one that was given."""
        self._slow += _SLOW * (1 - share - self._slow)
        self._quick += _QUICK * (1 - share - self._quick)
        self._worst = max(self._worst, self._quick)
        ambiguity, worst = math.log(self._slow + 0.01), math.log(self._worst + 0.01)
        cues = 1.0, evidence, ambiguity, worst, math.log1p(min(unseen, 100))
        return logistic(math.sumprod(self._coefficients, cues)) * logistic(identity)
