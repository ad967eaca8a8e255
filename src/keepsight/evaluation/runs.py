"""One tracker's runs on one sequence, and the loop that makes them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepsight.core.estimate import Status
from keepsight.errors import one_line
from keepsight.evaluation.entrants import AnyTracker, Factory
from keepsight.evaluation.metrics import Values
from keepsight.evaluation.protocols import Initialisation
from keepsight.formats.box_file import Boxes
from keepsight.tracker import Tracker, TrackerConfig
from keepsight.video.video import VideoFrame

# Each tracker takes a stretch of frames in turn, so that others do not empty its caches.
_STRETCH_BYTES = 64 << 20

STATUS_TYPE = f"S{max(map(len, Status))}"


@dataclass
class Runs:
    """One tracker's runs on one sequence. Frames before a run's first are NaN."""

    boxes: Boxes  # (runs, frames, 4)
    seconds: Values  # (runs, frames): the start-up on a run's first frame, and then each update
    confidence: Values  # (runs, frames): NaN where the tracker gave none
    status: NDArray[np.bytes_]  # (runs, frames): empty where it gave no answer

    @property
    def has_confidence(self) -> bool:
        return not np.isnan(self.confidence).all()

    @property
    def tracking(self) -> NDArray[np.bool_]:
        return (self.status == Status.TRACKING.encode()) & ~np.isnan(self.boxes[..., 0])

    @property
    def filled_confidence(self) -> Values:
        """1 for a tracker that never gives one, and else 0 where it left one out, as in VOT."""
        return np.where(np.isnan(self.confidence), not self.has_confidence, self.confidence)

    @property
    def trusted(self) -> NDArray[np.bool_]:
        """Where the status is `tracking`, with a confidence of a half or more."""
        return self.tracking & (self.filled_confidence >= 0.5)


class Runner:
    """Makes one tracker's `runs` on one sequence, unless it fails with a `fault`."""

    def __init__(self, create: Factory, firsts: list[Initialisation], length: int) -> None:
        self._create, self._firsts = create, firsts
        self._trackers: dict[int, AnyTracker] = {}
        shape = (len(firsts), length)
        boxes, seconds, confidence = (np.full(each, np.nan) for each in ((*shape, 4), shape, shape))
        self.runs = Runs(boxes, seconds, confidence, np.zeros(shape, STATUS_TYPE))
        self.fault: str | None = None

    def feed(self, frames: list[VideoFrame]) -> None:
        try:
            for run, first in enumerate(self._firsts):
                for frame in frames:
                    if frame.number >= first.frame:
                        self._step(run, first, frame)
        except Exception as error:  # any tracker may be here, and must not stop the others
            self.fault, self._firsts = one_line(error), []

    def _step(self, run: int, first: Initialisation, frame: VideoFrame) -> None:
        # Others may draw on their frames. Ours never do, and need no copy.
        pixels = frame.pixels if isinstance(self._create, TrackerConfig) else frame.pixels.copy()
        began = time.perf_counter()
        if frame.number == first.frame:
            self._trackers[run] = self._create(pixels, first.box)
            answer: Any = first.box
        elif isinstance(tracker := self._trackers[run], Tracker):
            answer = tracker.update(pixels, time=frame.time)
        else:
            answer = tracker.update(pixels)
        self.runs.seconds[run, frame.number] = time.perf_counter() - began
        if answer is not None:
            self._record(run, first.frame, frame.number, answer)

    def _record(self, run: int, first: int, number: int, answer: Any) -> None:
        """Keep the box, and any confidence and status that are of our kind."""
        x, y, width, height = getattr(answer, "box", answer)
        self.runs.boxes[run, number] = x, y, width, height
        status = str(getattr(answer, "status", ""))
        self.runs.status[run, number] = status if status in Status else Status.TRACKING.value
        if isinstance(confidence := getattr(answer, "confidence", None), Real):
            self.runs.confidence[run, first] = 1  # the box was given
            self.runs.confidence[run, number] = confidence


def feed_all(runners: Sequence[Runner], frames: Iterable[VideoFrame]) -> None:
    """Give every runner all the frames, in one pass of decoding."""
    remaining = iter(frames)
    for first in remaining:
        stretch = [first, *islice(remaining, _STRETCH_BYTES // first.pixels.nbytes)]
        for runner in runners:
            runner.feed(stretch)
