"""Legs: a tracker's way from one of the user's boxes, forwards or backwards."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate
from keepsight.errors import DamagedVideoError, InputError
from keepsight.jobs.targets import joined, span_at
from keepsight.tracker import Tracker
from keepsight.video.seeking import read_range
from keepsight.video.video import Video, VideoFrame

Start = Callable[..., Tracker]
"""`Tracker`, with the job's method and settings filled in."""

_WORTH_A_SEEK = 30  # unwanted frames in a row; fewer are decoded and passed over
_BATCH_FRAMES, _BATCH_BYTES = 8, 48_000_000


class Origin(NamedTuple):
    """All that decides a leg's estimates. Legs of one origin differ only in how far they go."""

    frame: int
    box: Box
    step: int  # 1 or -1
    skipped: tuple[range, ...] = ()  # where the target is absent, so the tracker must not look


class Leg:
    def __init__(self, origin: Origin, end: int) -> None:
        self.origin, self.end = origin, end
        self.estimates: dict[int, Estimate] = {}
        self.reached = origin.frame - origin.step  # the estimates are complete up to this frame
        self.due = origin.frame  # the frame that the tracker needs next
        self._last_angle = 0.0
        self._tracker: Tracker | None = None

    @property
    def done(self) -> bool:
        return (self.reached - self.end) * self.origin.step >= 0

    @property
    def turn(self) -> float:
        """The angle at its end. A job may have dropped that estimate, once it was written."""
        if last := self.estimates.get(self.end):
            return last.angle or 0.0
        return self._last_angle if self.end != self.origin.frame else 0.0

    def covers(self, frame: int) -> bool:
        first, _, step, skipped = self.origin
        return first * step < frame * step <= self.end * step and not span_at(skipped, frame)

    def remaining(self) -> Iterator[range]:
        """The frames that it still needs, as rising ranges."""
        low, high = sorted((self.due, self.end))
        for span in self.origin.skipped:
            if low < span.start <= high:
                yield range(low, span.start)
                low = span.stop
        yield range(low, high + 1)

    def take(self, frame: VideoFrame, start: Start) -> None:
        """Go on to the frame that is due or, if that one is damaged, to the next that is not."""
        first, box, step, _ = self.origin
        time = None if frame.time is None else frame.time * step
        if self.due == first:
            if frame.number != first:
                raise InputError(
                    f"frame {first} is damaged; give the box on another, such as {frame.number}"
                )
            if self.end != first:
                self._tracker = start(frame.pixels, box)
        elif self._tracker and self.covers(frame.number):
            try:
                estimate = self.estimates[frame.number] = self._tracker.update(
                    frame.pixels, time=time
                )
            except InputError as error:
                raise InputError(f"frame {frame.number}: {error}") from error
            self._last_angle = estimate.angle or 0.0
        self._pass(frame.number)

    def miss(self, frame: int, faults: list[str]) -> None:
        """Go on past this frame, since nothing decodes between the one that is due and it."""
        if self.due == self.origin.frame:
            cause = f" ({faults[-1]})" if faults else ""
            raise InputError(f"frame {self.due} is damaged; give the box on another{cause}")
        self._pass(frame)

    def _pass(self, frame: int) -> None:
        first, _, step, skipped = self.origin
        self.reached = step * max(step * self.reached, min(step * frame, step * self.end))
        self.due = frame + step
        if span := span_at(skipped, self.due):
            self.due = span.stop if step > 0 else span.start - 1
        if self.done:
            self._tracker, self.due = None, first


def stretches(legs: Sequence[Leg], step: int) -> list[range]:
    """The ranges of frames that the unfinished legs of this direction need, in their order."""
    going = (leg for leg in legs if leg.origin.step == step and not leg.done)
    spans = joined((span for leg in going for span in leg.remaining()), _WORTH_A_SEEK)
    return [span[::step] for span in spans[::step]]


class Progress(NamedTuple):
    frames: list[VideoFrame]  # emptied when the sweep goes on
    taken: dict[Leg, list[int]]  # the frames that each leg went past


def sweep(
    video: Video, frames: range, legs: Sequence[Leg], start: Start, faults: list[str]
) -> Iterator[Progress]:
    """Decode these frames once, for every leg that is due on one of them and goes their way.

    What is damaged is added to `faults`.
    """
    step = frames.step
    waiting = [
        (leg.due * step, index)
        for index, leg in enumerate(legs)
        if leg.origin.step == step and not leg.done and leg.due in frames
    ]
    heapq.heapify(waiting)
    for batch in _batches(video, frames, faults):
        taken: dict[Leg, list[int]] = {}
        while waiting and waiting[0][0] <= batch[-1].number * step:
            _, index = heapq.heappop(waiting)
            leg = legs[index]
            try:
                for frame in batch:
                    if not leg.done and leg.due * step <= frame.number * step:
                        leg.take(frame, start)
                        taken.setdefault(leg, []).append(frame.number)
            except Exception:  # what was tracked before it is still given
                yield Progress([f for f in batch if f.number * step < leg.due * step], taken)
                raise
            if not leg.done:
                heapq.heappush(waiting, (leg.due * step, index))
        yield Progress(batch, taken)
    missed = [legs[index] for _, index in waiting if legs[index].due in frames]
    for leg in missed:
        leg.miss(frames[-1], faults)
    yield Progress([], {leg: [] for leg in missed})


def _batches(video: Video, frames: range, faults: list[str]) -> Iterator[list[VideoFrame]]:
    """A few frames at a time: a tracker is faster while nothing else empties its caches."""
    batch: list[VideoFrame] = []
    try:
        for count, frame in enumerate(read_range(video, frames), 1):
            batch.append(frame)
            full = len(batch) >= min(_BATCH_FRAMES, _BATCH_BYTES / frame.pixels.nbytes)
            if full or video.live or count == 2:  # so that the first tracked row comes at once
                yield batch
                batch.clear()
    except DamagedVideoError as error:
        faults.append(str(error))
    if batch:
        yield batch
