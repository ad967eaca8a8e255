"""The third stage of a job: one track from all of a target's passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box, overlap
from keepsight.core.estimate import Estimate
from keepsight.core.kalman import wrap
from keepsight.formats.track_file import ABSENT, Row
from keepsight.jobs.planning import Origin, Pass, Plan, Span

_AGREEMENT = 0.5  # overlap
_OTHER_OBJECT = 0.1  # overlap
_MISSED = 0.5  # what a side's confidence counts for, near a box of the user's that it missed


@dataclass
class PassResult:
    """A pass's estimates by frame. They are complete up to the frame `reached`."""

    reached: int
    estimates: dict[int, Estimate] = field(default_factory=dict)

    @classmethod
    def empty(cls, origin: Origin) -> Self:
        return cls(origin.frame - origin.step)


class Track:
    """Collects what a plan's passes give, and makes the target's rows of it."""

    def __init__(self, plan: Plan, result_of: Callable[[Origin], PassResult]) -> None:
        self.plan = plan
        self.results = {each: result_of(each.origin) for span in plan.spans for each in span.passes}
        self._merged: dict[Span, dict[int, Estimate]] = {}
        self._turns: dict[Span, float] = {}  # degrees clockwise, from a span's start to its end
        self._angles = [0.0]  # and from the first box to each span's start
        self._last_popped: dict[Pass, Estimate] = {}

    def add(self, each: Pass, frame: int, estimate: Estimate | None) -> None:
        """Note that a pass has gone past this frame, with any estimate that it made there."""
        result, step = self.results[each], each.origin.step
        result.reached = step * max(step * result.reached, min(step * frame, step * each.end))
        if estimate:
            result.estimates[frame] = estimate

    def amend(self, each: Pass, estimates: Mapping[int, Estimate]) -> None:
        """Replace some of a pass's estimates, before any of them is merged."""
        self.results[each].estimates.update(estimates)

    def trusted_box(self, frame: int) -> Box | None:
        """The given box, or that of a trusted estimate."""
        estimate = None if self.plan.target.is_absent(frame) else self.estimate(frame)
        trusted = estimate.box if estimate and estimate.trusted else None
        return self.plan.target.boxes.get(frame) or trusted

    def pending(self) -> list[Pass]:
        """The passes that have frames left."""
        return [each for each, result in self.results.items() if not each.ends_by(result.reached)]

    def is_merged(self, span: Span) -> bool:
        """Whether the span is tracked from both sides, and both have finished."""
        return span.two_sided and all(p.ends_by(self.results[p].reached) for p in span.passes)

    def last_final(self, reached: int) -> int:
        """The last frame whose row is final, when tracking forwards has come to `reached`."""
        span = self.plan.span_at(reached)
        return span.frames.start - 1 if span.two_sided and not self.is_merged(span) else reached

    def estimate(self, frame: int) -> Estimate | None:
        """The best so far. In a span that is not merged, its angle counts from its pass's box."""
        if self.is_merged(span := self.plan.span_at(frame)):
            return self._merge(span).get(frame)
        source = self._source(span, frame)
        return self.results[source].estimates[frame] if source else None

    def row(self, frame: int, time: float | None) -> Row | None:
        """A final row, with its angle from the first box. None if the frame was not tracked."""
        target, index = self.plan.target, self.plan.span_index(frame)
        if box := target.boxes.get(frame):
            return Row(frame, time, target.name, Estimate.given(box), True, target.category)
        if target.is_absent(frame):
            return Row(frame, time, target.name, ABSENT, True, target.category)
        if (estimate := self.estimate(frame)) is None:
            return None
        if estimate.angle is not None:
            spans, span = self.plan.spans, self.plan.spans[index]
            if not self.is_merged(span) and (p := self._source(span, frame)) and p.origin.step < 0:
                estimate = _turned(estimate, self._turn(span))
            while len(self._angles) <= index:
                self._angles.append(self._angles[-1] + self._turn(spans[len(self._angles) - 1]))
            estimate = _turned(estimate, self._angles[index])
        return Row(frame, time, target.name, estimate, False, target.category)

    def pop_row(self, frame: int, time: float | None) -> Row | None:
        """As `row`, for frames in rising order. Their estimates go, so that memory stays flat."""
        row, span = self.row(frame, time), self.plan.span_at(frame)
        self._merged.get(span, {}).pop(frame, None)
        for each in span.passes:
            if estimate := self.results[each].estimates.pop(frame, None):
                self._last_popped[each] = estimate
        return row

    def _source(self, span: Span, frame: int) -> Pass | None:
        """Of the passes that have tracked the frame, the one that began nearer to it."""
        passes = span.passes[:: 1 if 2 * frame < span.frames.start + span.frames.stop else -1]
        found = (p for p in passes if frame in self.results[p].estimates and p.covers(frame))
        return next(found, None)

    def _turn(self, span: Span) -> float:
        """The turn that merging found or, failing that, the forward pass's last angle."""
        if self.is_merged(span):
            self._merge(span)
        elif span not in self._turns:
            self._turns[span] = 0.0
            for each in (each for each in span.passes if each.origin.step > 0):
                estimates = self.results[each].estimates
                frame = max(filter(each.covers, estimates), default=-1)
                if last := estimates.get(frame) or self._last_popped.get(each):
                    self._turns[span] = last.angle or 0.0
        return self._turns[span]

    def _merge(self, span: Span) -> dict[int, Estimate]:
        if span not in self._merged:
            ahead, behind = (self.results[each].estimates for each in span.passes)
            merged = {n: e for n in span.frames if (e := ahead.get(n) or behind.get(n))}
            turn = 0.0
            if both := [n for n in span.frames if n in ahead and n in behind]:
                forward, backward = [ahead[n] for n in both], [behind[n] for n in both]
                best = int(_overlaps(forward, backward).argmax())  # where the sides agree best
                turn = (forward[best].angle or 0.0) - (backward[best].angle or 0.0)
                backward = [_turned(each, turn) for each in backward]
                merged.update(zip(both, merge(forward, backward), strict=True))
            self._merged[span], self._turns[span] = merged, turn
        return self._merged[span]


def merge(forward: Sequence[Estimate], backward: Sequence[Estimate]) -> list[Estimate]:
    """One estimate a frame, from two passes' estimates in the order of the frames.

    Where the two agree their boxes are blended. Where they differ, a mean would be on neither
    object, so the forward one holds up to some frame, and the backward one from there on.
    """
    count, merged = len(forward), list[Estimate]()
    agree = _overlaps(forward, backward) >= _AGREEMENT
    for agreed, run in groupby(agree.tolist()):
        start = len(merged)
        stop = start + sum(1 for _ in run)
        ahead, behind = forward[start:stop], backward[start:stop]
        if agreed:
            shares = ((index + 1) / (count + 1) for index in range(start, stop))
            merged += map(_blend, ahead, behind, shares, strict=False)
        else:
            cut = _best_cut(ahead, behind, start == 0, stop == count)
            chosen, other = [*ahead[:cut], *behind[cut:]], [*behind[:cut], *ahead[cut:]]
            undecided = (start == 0) == (stop == count)  # as neither side has missed a box, or both
            merged += map(_contested, chosen, other, strict=True) if undecided else chosen
    return merged


def _turned(estimate: Estimate, degrees: float) -> Estimate:
    if estimate.angle is None or not degrees:
        return estimate
    return replace(estimate, angle=wrap(estimate.angle + degrees))


def _overlaps(forward: Sequence[Estimate], backward: Sequence[Estimate]) -> NDArray[np.float64]:
    return overlap([each.box for each in forward], [each.box for each in backward])


def _blend(ahead: Estimate, behind: Estimate, share: float) -> Estimate:
    """Each counts by its confidence, and by how near its own box is."""
    first, second = (1 - share) * (ahead.confidence + 1e-6), share * (behind.confidence + 1e-6)
    box = ahead.box.towards(behind.box, second / (first + second))
    return replace(max(ahead, behind, key=lambda each: each.confidence), box=box)


def _contested(chosen: Estimate, other: Estimate) -> Estimate:
    """If the other side trusts another object, the chosen one is in doubt."""
    if other.trusted and chosen.box.overlap(other.box) < _OTHER_OBJECT:
        return replace(chosen, confidence=chosen.confidence * (1 - other.confidence / 1.5))
    return chosen


def _best_cut(
    ahead: Sequence[Estimate], behind: Sequence[Estimate], at_first: bool, at_last: bool
) -> int:
    """The change of sides that keeps the most confidence.

    A side that differs from the other beside the other's box has missed that box, and may be
    sure of a look-alike.
    """
    along = np.linspace(0, 1, len(ahead) + 2)[1:-1]
    first, second = (
        np.array([each.confidence for each in side]) + 1e-6 for side in (ahead, behind)
    )
    if not (at_first or at_last):
        # The sides agree at both ends, so the one whose size strays less in between is likelier.
        sizes = np.log([[each.box.area for each in side] for side in (ahead, behind)])
        steady = np.linspace(sizes[:, 0].mean(), sizes[:, -1].mean(), len(ahead))
        first, second = np.array([first, second]) * np.exp(-np.abs(sizes - steady))
    if at_last:
        first *= _MISSED ** (along if at_first else 1)
    if at_first:
        second *= _MISSED ** (1 - along if at_last else 1)
    return int(np.append(0, np.cumsum(first - second)).argmax())
