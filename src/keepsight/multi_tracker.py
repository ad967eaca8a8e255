"""`MultiTracker`: several targets in one video, no two of which hold the same object."""

import copy
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self, SupportsFloat

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.core.frame import Frame, FrameConverter, Picture
from keepsight.errors import InputError
from keepsight.exclusion import Exclusion
from keepsight.tracker import Tracker, TrackerConfig, check_box, check_size, check_time

MOST_TARGETS = 1000


class MultiTracker:
    """Follows several objects, each from the box that it has in `frame`.

    With the `default` method, two targets never hold one object: the one with the weaker claim
    looks elsewhere, or is `occluded`. Targets whose given boxes are nested or overlap both go on.

    Args:
        frame: as for `Tracker`, as are the keywords.
        boxes: x, y, width and height in pixels, by the targets' names. There may be none yet.

    Raises:
        InputError: when any of these cannot be used. No call that raises it changes anything.
    """

    def __init__(
        self,
        frame: Picture,
        boxes: Mapping[str, Iterable[SupportsFloat]],
        *,
        method: str = "default",
        threads: int = 1,
        device: str = "cpu",
        weights: str | os.PathLike[str] | None = None,
        channels: str = "bgr",
        settings: Any = None,
    ) -> None:
        self._config = TrackerConfig.of(
            method=method, threads=threads, device=device, weights=weights, settings=settings
        )
        if not isinstance(boxes, Mapping):
            raise InputError('boxes must be given by name, as in {"red": (x, y, width, height)}')
        _check_count(len(boxes))
        self._convert, self._exclusion = FrameConverter(channels), Exclusion()
        first = self._convert(frame)
        self._size = first.width, first.height
        self._trackers: dict[str, Tracker] = {}
        self._given: dict[str, Box] = {}  # in the latest frame
        self._tracked: dict[str, Box] = {}
        for name, box in boxes.items():
            self._start(name, first, box)

    @property
    def names(self) -> list[str]:
        """The targets, in the order in which they were added."""
        return list(self._trackers)

    def update(self, frame: Picture, *, time: float | None = None) -> dict[str, Estimate]:
        """Find each target in the next frame. `time` is that frame's timestamp in seconds."""
        check_time(time)
        estimates = self._exclusion.update(self._trackers, self._checked(frame), time, {})
        self._given = {}
        self._tracked = {n: e.box for n, e in estimates.items() if e.status is Status.TRACKING}
        return estimates

    def add(self, name: str, frame: Picture, box: Iterable[SupportsFloat]) -> Estimate:
        """Start a new target from its box in the latest frame."""
        if name in self._trackers:
            raise InputError(f"there is a target called {name!r} already; `correct` moves it")
        _check_count(len(self._trackers) + 1)
        return self._start(name, self._checked(frame), box)

    def correct(self, name: str, frame: Picture, box: Iterable[SupportsFloat]) -> Estimate:
        """Go on from this box in the latest frame, and learn the target's appearance anew."""
        return self._start(self._known(name), self._checked(frame), box)

    def remove(self, name: str) -> None:
        """Stop following a target."""
        del self._trackers[self._known(name)]
        self._forget(name)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _start(self, name: str, frame: Frame, box: Iterable[SupportsFloat]) -> Estimate:
        given = check_box(box, *self._size)
        self._trackers[name] = self._config(frame, given)
        self._forget(name)
        self._exclusion.give(name, given, self._given, self._tracked)
        self._given[name] = given
        return Estimate.given(given)

    def _forget(self, name: str) -> None:
        self._given.pop(name, None)
        self._tracked.pop(name, None)
        self._exclusion.forget(name)

    def _known(self, name: str) -> str:
        if name not in self._trackers:
            raise InputError(f"there is no target called {name!r}")
        return name

    def _checked(self, picture: Picture) -> Frame:
        return check_size(self._convert(picture), self._size)


def _check_count(targets: int) -> None:
    if targets > MOST_TARGETS:
        raise InputError(f"a video takes up to {MOST_TARGETS} targets, not {targets}")
