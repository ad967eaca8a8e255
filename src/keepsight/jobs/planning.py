"""The first stage of a job: which passes fill the frames between a target's boxes."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from keepsight.core.box import Box
from keepsight.jobs.targets import Target, range_at


class Origin(NamedTuple):
    """Where a pass begins. Passes of one origin differ only in how far they go."""

    target: int  # its id
    frame: int
    box: Box
    step: int  # 1 forwards, -1 backwards
    skipped: tuple[range, ...]  # where the target is absent, so the tracker must not search


@dataclass(frozen=True, eq=False)
class Pass:
    """One tracker's run from a given box to the frame `end`, which is included."""

    origin: Origin
    end: int

    def covers(self, frame: int) -> bool:
        """Whether it gives an estimate for this frame."""
        _, first, _, step, skipped = self.origin
        return first * step < frame * step <= self.end * step and not range_at(skipped, frame)

    def ends_by(self, frame: int) -> bool:
        """Whether nothing is left of it after this frame."""
        return (frame - self.end) * self.origin.step >= 0


@dataclass(frozen=True, eq=False)
class Span:
    """The frames between two boxes, or between a box and an end of the job."""

    frames: range
    passes: tuple[Pass, ...]  # one in each direction at most, the forward one first
    two_sided: bool  # whether both cover the same frames


class Plan:
    """The spans into which a target's boxes divide `frames`, and their passes."""

    def __init__(self, target_id: int, target: Target, frames: range) -> None:
        self._id, self.target, self._boxed = target_id, target, list(target.boxes)
        edges = [frames.start - 1, *self._boxed, frames.stop]
        self.spans = tuple(self._span(before, after) for before, after in pairwise(edges))

    def span_index(self, frame: int) -> int:
        """Which span holds the frame or, if it has a box, follows it."""
        return bisect_right(self._boxed, frame)

    def span_at(self, frame: int) -> Span:
        """The span at `span_index`."""
        return self.spans[self.span_index(frame)]

    def frames_from_box(self, frame: int) -> int:
        """How far the frame is from the nearest that has a given box."""
        index = self.span_index(frame)
        return min(abs(frame - boxed) for boxed in self._boxed[max(index - 1, 0) : index + 1])

    def _span(self, before: int, after: int) -> Span:
        boxes, frames = self.target.boxes, range(before + 1, after)
        absent = [s for s in self.target.absent if s.start < after and s.stop > frames.start]
        # With a box on each side, the last absence divides the frames between their passes.
        high, low = after - 1, before + 1
        if absent and before in boxes and (after in boxes or absent[-1].stop >= after):
            last = absent.pop()
            high, low = last.start - 1, last.stop
        elif absent and before not in boxes and absent[0].start <= low:
            low = absent.pop(0).stop
        passes = []
        if before in boxes:  # even with no frames to track, as it shows that the frame decodes
            passes.append(Pass(Origin(self._id, before, boxes[before], 1, tuple(absent)), high))
        if after in boxes and low < after:
            skipped = () if passes else tuple(absent)
            passes.append(Pass(Origin(self._id, after, boxes[after], -1, skipped), low))
        return Span(frames, tuple(passes), len(passes) == 2 and low <= high)
