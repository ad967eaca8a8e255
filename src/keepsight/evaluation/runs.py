"""One tracker's runs on one sequence, and the loop that makes them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from keepsight.errors import one_line
from keepsight.evaluation.entrants import AnyTracker, Factory
from keepsight.evaluation.metrics import Values
from keepsight.evaluation.protocols import Initialisation
from keepsight.formats.box_file import Boxes
from keepsight.tracker import Tracker, TrackerConfig
from keepsight.video.video import VideoFrame

# Each tracker takes a stretch of frames in turn, so that others do not empty its caches.
_STRETCH_BYTES = 64 << 20


@dataclass
class Runs:
    """One tracker's runs on one sequence. Frames before a run's first are NaN."""

    boxes: Boxes  # (runs, frames, 4)
    seconds: Values  # (runs, frames): the start-up on a run's first frame, and then each update


class Runner:
    """Makes one tracker's `runs` on one sequence, unless it fails with a `fault`."""

    def __init__(self, create: Factory, firsts: list[Initialisation], length: int) -> None:
        self._create, self._firsts = create, firsts
        self._trackers: dict[int, AnyTracker] = {}
        shape = (len(firsts), length)
        self.runs = Runs(np.full((*shape, 4), np.nan), np.full(shape, np.nan))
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
            x, y, width, height = getattr(answer, "box", answer)
            self.runs.boxes[run, frame.number] = x, y, width, height


def feed_all(runners: Sequence[Runner], frames: Iterable[VideoFrame]) -> None:
    """Give every runner all the frames, in one pass of decoding."""
    remaining = iter(frames)
    for first in remaining:
        stretch = [first, *islice(remaining, _STRETCH_BYTES // first.pixels.nbytes)]
        for runner in runners:
            runner.feed(stretch)
