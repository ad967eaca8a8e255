"""The second stage of a job: running the passes of one direction together, frame by frame."""

import heapq
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from keepsight.core.estimate import Estimate
from keepsight.errors import DamagedVideoError, InputError
from keepsight.jobs.planning import Origin, Pass
from keepsight.jobs.targets import joined, range_at
from keepsight.tracker import Tracker, TrackerConfig
from keepsight.video.seeking import read_range
from keepsight.video.video import Video, VideoFrame

_WORTH_A_SEEK = 30  # unwanted frames in a row; fewer are decoded and passed over
_BUFFER_FRAMES, _BUFFER_BYTES = 8, 48_000_000


class Step(NamedTuple):
    """What the passes gave on one frame. Later stages learn of a run only from its steps."""

    number: int
    frame: VideoFrame | None  # None in a run's closing step
    estimates: Mapping[Pass, Estimate | None]  # for each pass that has now gone past `number`
    damage: str | None = None  # in the closing step, what did not decode


@dataclass
class _State:
    due: int  # the frame that the pass needs next
    tracker: Tracker | None = None


class Runner:
    """The trackers of the passes that are under way. A later run goes on with them."""

    def __init__(self, video: Video, config: TrackerConfig) -> None:
        self._video, self._config = video, config
        self._states: dict[Origin, _State] = {}

    def due(self, each: Pass) -> int:
        """The frame that the pass needs next."""
        return state.due if (state := self._states.get(each.origin)) else each.origin.frame

    def keep(self, origins: Container[Origin]) -> None:
        """Drop the trackers of all other passes, which must then begin anew."""
        self._states = {key: state for key, state in self._states.items() if key in origins}

    def ranges(self, passes: Iterable[Pass], step: int) -> list[range]:
        """The frames that passes of this direction still need, in the order of decoding."""
        needed = []
        for each in passes:
            low, high = sorted((self.due(each), each.end))
            for absence in each.origin.skipped:
                if low < absence.start <= high:
                    needed.append(range(low, absence.start))
                    low = absence.stop
            needed.append(range(low, high + 1))
        return [frames[::step] for frames in joined(needed, _WORTH_A_SEEK)[::step]]

    def run(self, passes: Iterable[Pass], frames: range) -> Iterator[Step]:
        """Decode the frames once, for all these passes, which go their way.

        There is a step for each frame that decodes, and a closing one. A pass that is due on a
        damaged frame takes the next good one.
        """
        step, damage = frames.step, None
        joining = (each for each in passes if self.due(each) in frames)
        waiting = sorted((self.due(each) * step, n, each) for n, each in enumerate(joining))
        try:
            for frame in _buffered(read_range(self._video, frames), self._video.live):
                due = []
                while waiting and waiting[0][0] <= frame.number * step:
                    due.append(heapq.heappop(waiting)[1:])
                estimates = self._track(frame, [each for _, each in due])
                for n, each in due:
                    if self._move_past(each, frame.number):
                        heapq.heappush(waiting, (self.due(each) * step, n, each))
                yield Step(frame.number, frame, estimates)
        except DamagedVideoError as error:
            damage = str(error)
        missed = [each for *_, each in waiting if self.due(each) in frames]
        for each in missed:
            if each.origin not in self._states:
                cause = f" ({damage})" if damage else ""
                raise InputError(
                    f"frame {each.origin.frame} is damaged; give the box on another{cause}"
                )
            self._move_past(each, frames[-1])
        yield Step(frames[-1], None, dict.fromkeys(missed), damage)

    def _track(self, frame: VideoFrame, passes: list[Pass]) -> dict[Pass, Estimate | None]:
        """Give a frame to all the passes that are due on it. No other place updates a tracker."""
        estimates: dict[Pass, Estimate | None] = dict.fromkeys(passes)
        for each in passes:
            if (state := self._states.get(each.origin)) is None:
                self._states[each.origin] = self._begin(each, frame)
            elif state.tracker and each.covers(frame.number):
                time = None if frame.time is None else frame.time * each.origin.step
                try:
                    estimates[each] = state.tracker.update(frame.pixels, time=time)
                except InputError as error:
                    raise InputError(f"frame {frame.number}: {error}") from error
        return estimates

    def _begin(self, each: Pass, frame: VideoFrame) -> _State:
        if frame.number != (first := each.origin.frame):
            raise InputError(
                f"frame {first} is damaged; give the box on another, such as {frame.number}"
            )
        tracker = None if each.end == first else self._config(frame.pixels, each.origin.box)
        return _State(first, tracker)

    def _move_past(self, each: Pass, frame: int) -> bool:
        """Set the frame that is due after this one, and say whether there is one."""
        if each.ends_by(frame):
            del self._states[each.origin]
            return False
        due = frame + (step := each.origin.step)
        if absence := range_at(each.origin.skipped, due):
            due = absence.stop if step > 0 else absence.start - 1
        self._states[each.origin].due = due
        return True


def _buffered(frames: Iterator[VideoFrame], live: bool) -> Iterator[VideoFrame]:
    """Decode a few frames ahead: a tracker is faster while nothing else empties its caches."""
    buffer: list[VideoFrame] = []
    try:
        for count, frame in enumerate(frames, 1):
            buffer.append(frame)
            full = len(buffer) >= min(_BUFFER_FRAMES, _BUFFER_BYTES / frame.pixels.nbytes)
            if full or live or count == 2:  # so that the first tracked row comes at once
                yield from buffer
                buffer.clear()
    except InputError:
        yield from buffer
        raise
    yield from buffer
