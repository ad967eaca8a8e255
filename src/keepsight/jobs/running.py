"""The second stage of a job: running the passes of one direction together, frame by frame."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.errors import DamagedVideoError, InputError
from keepsight.exclusion import Exclusion
from keepsight.jobs.checking import BackwardCheck, Record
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
    amended: Mapping[Pass, Mapping[int, Estimate]]  # what replaces estimates of earlier frames
    unsettled: int | None = None  # the earliest frame of the run that may still be amended
    damage: str | None = None  # in the closing step, what did not decode


class Held(NamedTuple):
    """Boxes in one frame, by id, of the targets that no pass is running for."""

    given: dict[int, Box]
    known: dict[int, Box]  # those, and the trusted ones of earlier passes


type FindHeld = Callable[[int, Mapping[int, Box | None]], Held]
"""Takes a frame's number, and where each running target last was."""


@dataclass
class _State:
    due: int  # the frame that the pass needs next
    box: Box | None  # where its target was last in view, if that was in its last frame
    tracker: Tracker | None = None
    check: BackwardCheck | None = None

    def finish_check(self) -> dict[int, Estimate]:
        """What a check that is still open amends."""
        if not (self.check and self.tracker):
            return {}
        amended, self.tracker = self.check.finish(self.tracker)
        return amended


class Runner:
    """The trackers of the passes that are under way. A later run goes on with them."""

    def __init__(self, video: Video, config: TrackerConfig) -> None:
        self._video, self._config = video, config
        self._states: dict[Origin, _State] = {}
        self._exclusions = {1: Exclusion(), -1: Exclusion()}  # by direction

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

    def run(self, passes: Iterable[Pass], frames: range, held: FindHeld) -> Iterator[Step]:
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
                done = self._track(frame, [each for _, each in due], held)
                for n, each in due:
                    if self._move_past(each, frame.number):
                        heapq.heappush(waiting, (self.due(each) * step, n, each))
                yield done._replace(unsettled=self._unsettled(done.estimates, step))
        except DamagedVideoError as error:
            damage = str(error)
        missed = [each for *_, each in waiting if self.due(each) in frames]
        amended = {}
        for each in missed:
            if each.origin not in self._states:
                cause = f" ({damage})" if damage else ""
                raise InputError(
                    f"frame {each.origin.frame} is damaged; give the box on another{cause}"
                )
            amended[each] = self._states[each.origin].finish_check()
            self._move_past(each, frames[-1])
        yield Step(frames[-1], None, dict.fromkeys(missed), amended, damage=damage)

    def _unsettled(self, passes: Iterable[Pass], step: int) -> int | None:
        checks = (state.check for each in passes if (state := self._states.get(each.origin)))
        frames = (check.unsettled for check in checks if check)
        return min((n for n in frames if n is not None), key=lambda n: n * step, default=None)

    def _track(self, frame: VideoFrame, passes: list[Pass], held: FindHeld) -> Step:
        """Give a frame to all the passes that are due on it, which keep off each other."""
        number, states = frame.number, self._states
        estimates: dict[Pass, Estimate | None] = dict.fromkeys(passes)
        if not passes:
            return Step(number, frame, estimates, {})
        step = passes[0].origin.step
        running = {
            each.origin.target: (each, state, state.tracker)
            for each in passes
            if (state := states.get(each.origin)) and state.tracker and each.covers(number)
        }
        last = {n: state.box for n, (_, state, _) in running.items()}
        (given, fixed), exclusion = held(number, last), self._exclusions[step]
        tracked = {n: box for n, box in last.items() if box}
        for n, box in given.items():
            for each_way in self._exclusions.values():
                each_way.give(n, box, fixed, tracked)
        for each in passes:
            if each.origin not in states:
                states[each.origin] = self._begin(each, frame)

        trackers = {n: tracker for n, (*_, tracker) in running.items()}
        time = None if frame.time is None else frame.time * step
        try:
            found = exclusion.update(trackers, frame.pixels, time, fixed)
        except InputError as error:
            raise InputError(f"frame {number}: {error}") from error
        seen = fixed | {n: each.box for n, each in found.items() if each.status is Status.TRACKING}
        amended = {}
        for n, (each, state, tracker) in running.items():
            estimates[each], state.box = found[n], seen.get(n)
            if state.check:
                amended[each], state.tracker = state.check.add(
                    Record(frame, found[n], seen), tracker
                )
                if not each.covers(number + step):
                    amended[each] |= state.finish_check()
        return Step(number, frame, estimates, amended)

    def _begin(self, each: Pass, frame: VideoFrame) -> _State:
        target, first, box, step, _ = each.origin
        if frame.number != first:
            raise InputError(
                f"frame {first} is damaged; give the box on another, such as {frame.number}"
            )
        if each.end == first:
            return _State(first, box)
        state = _State(first, box, tracker := self._config(frame.pixels, box))
        if tracker.identity and tracker.settings.check_backwards and not self._video.live:
            state.check = BackwardCheck(self._config, self._exclusions[step], target)
            state.check.add(Record(frame, Estimate.given(box), {}), tracker)
        return state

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
