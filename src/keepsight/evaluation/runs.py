"""Running trackers over one sequence, in one pass of decoding."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from keepsight.datasets.sequence import Loaded
from keepsight.errors import InputError, one_line
from keepsight.evaluation.entrants import Factory, Updating
from keepsight.evaluation.protocols import Start
from keepsight.formats.box_file import Boxes
from keepsight.tracker import Tracker
from keepsight.video.video import Pictures, VideoFrame

# Each tracker takes a stretch of frames in turn, so that others do not empty its caches.
_STRETCH_BYTES = 64 << 20


@dataclass
class Runs:
    """One tracker's runs on one sequence. Frames before a run's start are NaN."""

    boxes: Boxes  # (starts, frames, 4)
    seconds: Boxes  # (starts, frames): the start-up on a run's first frame, and then each update


def scored_frames(loaded: Loaded, only: list[int] | None = None) -> Iterator[VideoFrame]:
    """The frames that `loaded.truth` describes, numbered from 0, or `only` some of them."""
    assert loaded.video
    if only and isinstance(loaded.video, Pictures):
        few = Pictures([loaded.video.files[loaded.skipped + number] for number in only])
        yield from (frame._replace(number=only[frame.number]) for frame in few.numbered())
        return
    wanted, count = set(only or range(len(loaded.truth))), 0
    for frame in islice(loaded.video.numbered(), loaded.skipped, None):
        count += 1
        if (number := frame.number - loaded.skipped) in wanted:
            yield frame._replace(number=number)
    if count != len(loaded.truth):
        raise InputError(f"the truth has {len(loaded.truth)} rows, but {count} frames decode")


def run_trackers(
    trackers: Mapping[str, Factory], frames: Iterable[VideoFrame], starts: list[Start], length: int
) -> tuple[dict[str, Runs], dict[str, str]]:
    """The runs of the trackers that finished, and why each of the others did not."""
    shape = (len(starts), length)
    runs = {name: Runs(np.full((*shape, 4), np.nan), np.full(shape, np.nan)) for name in trackers}
    running: dict[tuple[str, int], Updating] = {}
    faults = {}
    for stretch in _stretches(frames):
        for name, result in list(runs.items()):
            try:
                for index, start in enumerate(starts):
                    for frame in stretch:
                        if frame.number < start.frame:
                            continue
                        began = time.perf_counter()
                        if frame.number == start.frame:
                            running[name, index] = trackers[name](frame.pixels, start.box)
                            answer: object = start.box
                        else:
                            answer = _update(running[name, index], frame)
                        result.seconds[index, frame.number] = time.perf_counter() - began
                        if answer is not None:
                            x, y, width, height = getattr(answer, "box", answer)  # type: ignore[misc]
                            result.boxes[index, frame.number] = x, y, width, height  # type: ignore[has-type]
            except Exception as error:  # any tracker may be here, and must not stop the others
                faults[name] = one_line(error)
                del runs[name]
    return runs, faults


def _update(tracker: Updating, frame: VideoFrame) -> object:
    if isinstance(tracker, Tracker):
        return tracker.update(frame.pixels, time=frame.time)
    return tracker.update(frame.pixels)


def _stretches(frames: Iterable[VideoFrame]) -> Iterator[list[VideoFrame]]:
    remaining = iter(frames)
    for first in remaining:
        yield [first, *islice(remaining, _STRETCH_BYTES // first.pixels.nbytes)]
