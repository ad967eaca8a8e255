"""A tracker for the VOT toolkit's `python` protocol. The toolkit itself is not imported."""

from pathlib import Path
from typing import Any

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate
from keepsight.tracker import Tracker
from keepsight.video.pictures import read_picture

Answer = tuple[tuple[float, ...], dict[str, float]]


class VotTracker:
    """`options` go to `Tracker`."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def init(self, path: str, target: tuple[Any, dict[str, Any]]) -> Answer:
        region = target[0]  # a polygon comes as a list of points, and a rectangle as a tuple
        box = Box.bounding(region) if isinstance(region, list) else Box(*map(float, region))
        self._tracker = Tracker(read_picture(Path(path)), box, channels="rgb", **self._options)
        return _answer(Estimate.given(box))

    def update(self, path: str) -> Answer:
        return _answer(self._tracker.update(read_picture(Path(path))))


def _answer(estimate: Estimate) -> Answer:
    return tuple(estimate.box), {"confidence": estimate.confidence}
