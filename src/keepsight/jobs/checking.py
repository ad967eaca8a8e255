"""The backward check: after a likely slip, track back and see whether the way leads home."""

import copy
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.exclusion import Exclusion
from keepsight.tracker import Tracker, TrackerConfig
from keepsight.video.video import VideoFrame

_LEAD_IN = 10  # frames before an alarm, since a slip begins before it shows
_CALM = 8  # frames after the last alarm, for the objects to part
_MOST_FRAMES, _MOST_BYTES = 48, 320 << 20
_SAME, _OTHER = 0.4, 0.15  # overlaps from which two boxes are on one object, and under which not
_DOUBTED = 0.25  # what a failed check leaves of a confidence
_SLIPPED_TO = "the object slipped to"


class Record(NamedTuple):
    """One frame of a pass."""

    frame: VideoFrame
    estimate: Estimate
    others: Mapping[Any, Box]  # where the targets are


class Verdict(NamedTuple):
    """Estimates that replace the pass's own, by frame, and the tracker to go on with."""

    amended: dict[int, Estimate]
    tracker: Tracker


class BackwardCheck:
    """Keeps one pass's recent frames, and checks them after each alarm of its tracker.

    A second tracker runs back from the present box. If it ends on another object than the pass
    began on, the pass is run again without the present object. That repair stands if a third run
    leads home from it, and otherwise the frames and the tracker are left in doubt.
    """

    def __init__(self, config: TrackerConfig, exclusion: Exclusion, name: Hashable) -> None:
        self._config = replace(config, settings=replace(config.settings, distractors=0))
        self._exclusion, self._name = exclusion, name
        self._records: deque[Record] = deque()
        self._open = self._calm = 0  # how many of the last records may change, and have no alarm

    @property
    def unsettled(self) -> int | None:
        """The pass's first frame whose estimate may still be amended."""
        return self._records[-self._open].frame.number if self._open else None

    def add(self, record: Record, tracker: Tracker) -> Verdict:
        """Take the pass's next frame, which this tracker has just been given."""
        records = self._records
        records.append(record)
        alarm = bool(tracker.identity and tracker.identity.alarm)
        self._open += bool(self._open or (alarm and records[0].estimate.trusted))
        self._calm = 0 if alarm else self._calm + 1
        room = min(_MOST_FRAMES, _MOST_BYTES / record.frame.pixels.nbytes)
        due = len(records) >= room or self._calm >= _CALM
        verdict = self._close(tracker) if due else Verdict({}, tracker)
        while not self._open and len(records) > min(_LEAD_IN, max(room / 3, 1)):
            records.popleft()
        return verdict

    def finish(self, tracker: Tracker) -> Verdict:
        """Check what is open, because the frames end or the target is absent from here on."""
        verdict = self._close(tracker)
        self._records.clear()
        return verdict

    def _close(self, tracker: Tracker) -> Verdict:
        records, verdict = self._records, Verdict({}, tracker)
        if self._open and len(records) > 1 and records[-1].estimate.status is Status.TRACKING:
            verdict = self._check(tracker)
            for index, each in enumerate(records):
                if amended := verdict.amended.get(each.frame.number):
                    records[index] = each._replace(estimate=amended)
        self._open = 0
        return verdict

    def _check(self, tracker: Tracker) -> Verdict:
        records, home = list(self._records), self._records[0].estimate.box
        assert tracker.identity
        back = self._back_from(records[-1].estimate.box)
        if not back[0].trusted or _OTHER <= (agreement := back[0].box.overlap(home)) < _SAME:
            return Verdict({}, tracker)
        forward = [each.estimate for each in records]
        if agreement >= _SAME:
            return self._confirm(forward, back, tracker)

        repaired = copy.copy(tracker)
        repaired.rewind(records[0].frame.pixels, home)
        again = [forward[0], *self._run(repaired, records[1:], back[1:])]
        if again[-1].status is Status.TRACKING:
            third = self._back_from(again[-1].box)
            if third[0].trusted and third[0].box.overlap(home) >= _SAME:
                return self._confirm(again, third, repaired)
        if not all(each.trusted for each in back):  # so the backward run may be the one that erred
            return Verdict({}, tracker)
        tracker.identity.distrust()
        doubted = [replace(each, confidence=each.confidence * _DOUBTED) for each in forward]
        return self._verdict(doubted, tracker)

    def _confirm(self, forward: list[Estimate], back: list[Estimate], tracker: Tracker) -> Verdict:
        assert tracker.identity
        tracker.identity.confirm()
        pairs = zip(forward, back, strict=True)
        return self._verdict([_confirmed(*each, back[0].confidence) for each in pairs], tracker)

    def _verdict(self, estimates: list[Estimate], tracker: Tracker) -> Verdict:
        """From an estimate for each record. Only those since the alarm can still be amended."""
        numbers = [each.frame.number for each in self._records]
        return Verdict(dict(list(zip(numbers, estimates, strict=True))[-self._open :]), tracker)

    def _back_from(self, box: Box) -> list[Estimate]:
        """A new tracker's estimates from this box in the last frame, in the records' order."""
        *earlier, last = self._records
        estimates = self._run(self._config(last.frame.pixels, box), reversed(earlier))
        return [*reversed(estimates), Estimate.given(box)]

    def _run(
        self, tracker: Tracker, records: Iterable[Record], wrong: Iterable[Estimate] = ()
    ) -> list[Estimate]:
        """Track through these frames, off the other targets and off the `wrong` object."""
        estimates, avoided = [], iter(wrong)
        for frame, _, others in records:
            held = {**others, _SLIPPED_TO: each.box} if (each := next(avoided, None)) else others
            estimates.append(self._exclusion.update_one(self._name, tracker, frame.pixels, held))
        return estimates


def _confirmed(forward: Estimate, backward: Estimate, arrival: float) -> Estimate:
    """Where both runs see one object, it is as sure as the backward run was on arriving home."""
    if not backward.trusted or forward.box.overlap(backward.box) < _SAME:
        return forward
    seen = forward if forward.status is Status.TRACKING else backward
    return replace(seen, confidence=max(forward.confidence, min(backward.confidence, arrival)))
