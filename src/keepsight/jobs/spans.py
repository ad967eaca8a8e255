"""A target's track, as the spans between its boxes and the legs that fill them."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from keepsight.core.estimate import Estimate
from keepsight.formats.track_file import ABSENT, Row
from keepsight.jobs.legs import Leg, Origin
from keepsight.jobs.merging import merge, turn_between, turned
from keepsight.jobs.targets import Target


@dataclass
class Span:
    """The frames between two boxes, or between a box and an end of the job."""

    frames: range
    forward: Leg | None
    backward: Leg | None
    two_sided: bool = False

    @property
    def legs(self) -> list[Leg]:
        return [leg for leg in (self.forward, self.backward) if leg]

    @property
    def done(self) -> bool:
        return all(leg.done for leg in self.legs)

    def estimate(self, frame: int) -> Estimate | None:
        """The best so far, with its angle from the box that the span starts on."""
        if self.two_sided and self.done:
            return self._merged[0].get(frame)
        nearer_first = self.legs[:: 1 if 2 * frame < self.frames.start + self.frames.stop else -1]
        for leg in nearer_first:
            if frame in leg.estimates and leg.covers(frame):
                return turned(leg.estimates[frame], self.turn if leg is self.backward else 0)
        return None

    @property
    def turn(self) -> float:
        """Degrees clockwise from the box before the span to the one after it."""
        if self.two_sided and self.done:
            return self._merged[1]
        return self.forward.turn if self.forward else 0.0

    @cached_property
    def _merged(self) -> tuple[dict[int, Estimate], float]:
        ahead, behind = (leg.estimates for leg in self.legs)
        if not (both := [n for n in self.frames if n in ahead and n in behind]):
            return ahead | behind, 0.0
        forward, backward = [ahead[n] for n in both], [behind[n] for n in both]
        turn = turn_between(forward, backward)
        merged = merge(forward, [turned(each, turn) for each in backward])
        either = {n: ahead.get(n) or behind.get(n) for n in self.frames}
        return {n: e for n, e in either.items() if e} | dict(zip(both, merged, strict=True)), turn

    def forget(self, frame: int) -> None:
        for leg in self.legs:
            leg.estimates.pop(frame, None)
        if self.two_sided and self.done:
            self._merged[0].pop(frame, None)


class Track:
    """`leg` makes the leg from an origin to a frame, or finds one that is already made."""

    def __init__(
        self, target: Target, frames: range, leg: Callable[[Origin, int], Leg] = Leg
    ) -> None:
        self.target, self._marks = target, list(target.boxes)
        edges = [frames.start - 1, *self._marks, frames.stop]
        self.spans = [self._span(before, after, leg) for before, after in pairwise(edges)]
        self._turns = [0.0]  # from the first box to the start of each span

    def _span(self, before: int, after: int, leg: Callable[[Origin, int], Leg]) -> Span:
        boxes, frames = self.target.boxes, range(before + 1, after)
        absent = [s for s in self.target.absent if s.start < after and s.stop > frames.start]
        # With a box on each side, the last absence divides the frames between their legs.
        high, low = after - 1, before + 1
        if absent and before in boxes and (after in boxes or absent[-1].stop >= after):
            last = absent.pop()
            high, low = last.start - 1, last.stop
        elif absent and before not in boxes and absent[0].start <= low:
            low = absent.pop(0).stop
        forward = backward = None
        if before in boxes:  # even with no frames to track, as it shows that the frame decodes
            forward = leg(Origin(before, boxes[before], 1, tuple(absent)), high)
        if after in boxes and low < after:
            backward = leg(Origin(after, boxes[after], -1, () if forward else tuple(absent)), low)
        return Span(frames, forward, backward, bool(forward and backward and low <= high))

    @property
    def legs(self) -> list[Leg]:
        return [leg for span in self.spans for leg in span.legs]

    def span_at(self, frame: int) -> Span:
        """For a frame with a box, the span that follows it."""
        return self.spans[bisect_right(self._marks, frame)]

    def settled(self, reached: int) -> int:
        """The last frame whose row is final, when tracking forwards has come to `reached`."""
        span = self.span_at(reached)
        return span.frames.start - 1 if span.two_sided and not span.done else reached

    def row(self, frame: int, time: float | None) -> Row | None:
        """None if the frame has not been tracked."""
        target, index = self.target, bisect_right(self._marks, frame)
        if box := target.boxes.get(frame):
            return Row(frame, time, target.name, Estimate.given(box), True, target.category)
        if target.is_absent(frame):
            return Row(frame, time, target.name, ABSENT, True, target.category)
        if (estimate := self.spans[index].estimate(frame)) is None:
            return None
        while len(self._turns) <= index:
            self._turns.append(self._turns[-1] + self.spans[len(self._turns) - 1].turn)
        estimate = turned(estimate, self._turns[index])
        return Row(frame, time, target.name, estimate, False, target.category)
