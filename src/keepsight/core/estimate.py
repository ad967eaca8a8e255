"""What a tracker says about one frame."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from keepsight.core.box import Box


class Status(StrEnum):
    TRACKING = "tracking"
    OCCLUDED = "occluded"
    LOST = "lost"


@dataclass(frozen=True)
class Estimate:
    """There is always a box: while the target is not seen, it is the best guess."""

    box: Box
    confidence: float
    status: Status
    angle: float | None = None
    """Degrees clockwise from the first box, above -180 and up to 180, if the method measures it."""

    @classmethod
    def given(cls, box: Box) -> Self:
        """For a frame where the user gave the box."""
        return cls(box, 1.0, Status.TRACKING)
