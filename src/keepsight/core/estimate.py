"""What a tracker says about one frame."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from keepsight.core.box import Box


class Status(StrEnum):
    TRACKING = "tracking"
    OCCLUDED = "occluded"
    LOST = "lost"


class Opinion(NamedTuple):
    """What one part of a method thinks."""

    box: Box
    confidence: float


@dataclass(frozen=True, slots=True)
class Estimate:
    """There is always a box: while the target is not seen, it is the best guess."""

    box: Box
    confidence: float
    status: Status
    angle: float | None = None
    """Degrees clockwise from the first box, above -180 and up to 180, if the method measures it."""
    network: Opinion | None = None
    motion: Opinion | None = None
    """With `network`, the two answers that `siamrpn-kalman` fused."""
    distractors: tuple[Box, ...] = field(default=(), compare=False, repr=False)
    """The look-alikes that `default` is following, so as not to take them for the target."""

    @classmethod
    def given(cls, box: Box) -> Self:
        """For a frame where the user gave the box."""
        return cls(box, 1.0, Status.TRACKING)

    @property
    def trusted(self) -> bool:
        """Whether the status is `tracking`, with a confidence of a half or more."""
        return self.status == Status.TRACKING and self.confidence >= 0.5


def logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


class Presence:
    """Gives each frame's status from its confidence."""

    def __init__(self, tracking_above: float, lost_after: int) -> None:
        self._tracking_above, self._lost_after, self._unseen = tracking_above, lost_after, 0

    def judge(self, confidence: float) -> Status:
        self._unseen = 0 if confidence >= self._tracking_above else self._unseen + 1
        if not self._unseen:
            return Status.TRACKING
        return Status.OCCLUDED if self._unseen <= self._lost_after else Status.LOST
