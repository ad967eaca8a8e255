"""Between our trackers and OpenCV's, in both directions. OpenCV itself is not imported."""

from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.core.frame import Picture
from keepsight.errors import InputError
from keepsight.tracker import Tracker


def _whole(box: Box) -> tuple[int, int, int, int]:
    return round(box.x), round(box.y), max(1, round(box.width)), max(1, round(box.height))


class OpenCVTracker:
    """Stands in for `cv2.TrackerCSRT.create()` and its kin. `options` go to `Tracker`."""

    def __init__(self, **options: Any) -> None:
        self._options, self._confidence = options, 0.0
        self._tracker: Tracker | None = None

    def init(self, image: Picture, boundingBox: Iterable[SupportsFloat]) -> None:
        self._tracker, self._confidence = Tracker(image, boundingBox, **self._options), 1.0

    def update(self, image: Picture) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is seen, and its box in whole pixels."""
        if self._tracker is None:
            raise InputError("call init before update")
        estimate = self._tracker.update(image)
        self._confidence = estimate.confidence
        return estimate.status == Status.TRACKING, _whole(estimate.box)

    def getTrackingScore(self) -> float:
        return self._confidence


class FromOpenCV:
    """One of OpenCV's trackers with our two calls. On a failure it holds its last box."""

    def __init__(self, create: Callable[[], Any], frame: Picture, box: Box) -> None:
        self._tracker, self._box = create(), box
        self._tracker.init(frame, _whole(box))

    def update(self, frame: Picture) -> Estimate:
        found, box = self._tracker.update(frame)
        if found:
            self._box = Box(*box)
        return Estimate(self._box, float(found), Status.TRACKING if found else Status.LOST)
