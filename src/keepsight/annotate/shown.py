"""The estimates that the page shows, and their doubtful ranges."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import overlap
from keepsight.core.estimate import Estimate
from keepsight.exclusion import SAME_OBJECT
from keepsight.formats.track_file import ABSENT, Row
from keepsight.jobs.doubts import DoubtfulRange, doubtful
from keepsight.jobs.pipeline import Pipeline
from keepsight.jobs.running import Step
from keepsight.jobs.targets import Target


class ShownTracks:
    """A pipeline's estimates after exclusion, and when each changed. For one thread at a time.

    Only frames that may have changed are read again, so a poll's cost does not grow with the video.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.revision, self._pipeline = 0, pipeline
        self._targets: dict[int, Target] = {}
        self._spans: set[Hashable] = set()
        # These two outlive a deleted target, as the page's copy does.
        self._estimates: dict[int, dict[int, Estimate]] = defaultdict(dict)  # before exclusion
        self._changed: dict[int, NDArray[np.int32]] = {}  # each frame's last revision, by target
        self._unread: dict[int, set[int]] = defaultdict(set)  # frames, by target
        self._unjudged: set[int] = set()  # frames on which exclusion may have changed
        self._beaten: dict[int, dict[int, Estimate]] = {}  # by frame on which two targets meet
        self._doubts: dict[int, list[DoubtfulRange]] = {}

    def note_plan(self, length: int) -> None:
        """Note what the pipeline's new plan changes, in a video of `length` frames."""
        self.revision += 1
        self._unjudged.update(self._beaten)
        spans, self._spans, targets, self._targets = self._spans, set(), self._targets, {}
        for number, track in self._pipeline.tracks.items():
            changed = self._changed.setdefault(number, np.zeros(length, np.int32))
            self._targets[number] = target = track.plan.target
            if not (old := targets.get(number)):
                changed[changed > 0] = self.revision
                self._unjudged.update(self._estimates[number])
            if old is not target:
                self._doubts.pop(number, None)
                boxes = target.boxes.items() ^ (old.boxes.items() if old else ())
                self._unjudged.update(frame for frame, _ in boxes)
            for span in (span for span in track.plan.spans if span.frames):
                frames, unread = span.frames, self._unread[number]
                self._spans.add(key := (number, frames, *((p.origin, p.end) for p in span.passes)))
                if key not in spans:
                    shown = np.flatnonzero(changed[frames.start : frames.stop]) + frames.start
                    unread.update(shown.tolist())
                    for each in span.passes:
                        unread.update(n for n in track.results[each].estimates if n in frames)

    def note_step(self, step: Step) -> None:
        """Note the frames that a merged step changes."""
        for each in step.estimates:
            track = self._pipeline.tracks[each.origin.target]
            unread = self._unread[each.origin.target]
            unread.update([step.number, *step.amended.get(each, ())])
            if track.is_merged(span := track.plan.span_at(each.end)):
                unread.update(span.frames)

    def changes(self, since: int) -> dict[int, list[list[object]]]:
        """Each target's frames that changed after that revision, with any estimate."""
        self._refresh()
        return {
            number: [
                _values(frame, self.estimate(number, frame))
                for frame in np.flatnonzero(self._changed[number] > since).tolist()
            ]
            for number in self._targets
            if since < self.revision
        }

    def estimate(self, number: int, frame: int) -> Estimate | None:
        """What was tracked for a target on a frame."""
        if self._unread or self._unjudged:
            self._refresh()
        return self._beaten.get(frame, {}).get(number) or self._estimates[number].get(frame)

    def doubts(self, number: int) -> list[DoubtfulRange]:
        """What `doubtful` gives for a target's rows."""
        self._refresh()
        if number not in self._doubts:
            target = self._targets[number]
            frames = {*self._estimates[number], *target.boxes, *(a.start for a in target.absent)}
            self._doubts[number] = doubtful(filter(None, (self._row(number, n) for n in frames)))
        return self._doubts[number]

    def _row(self, number: int, frame: int) -> Row | None:
        target = self._targets[number]
        box, absent = target.boxes.get(frame), target.is_absent(frame)
        given = Estimate.given(box) if box else ABSENT if absent else None
        estimate = given or self.estimate(number, frame)
        return Row(frame, None, target.name, estimate, bool(given)) if estimate else None

    def _refresh(self) -> None:
        unread, self._unread = self._unread, defaultdict(set)
        frames, self._unjudged = self._unjudged, set()
        self.revision += bool(unread or frames)
        for number in unread.keys() & self._targets.keys():
            track, known, changed = self._pipeline.tracks[number], self._estimates[number], []
            for frame in unread[number]:
                if (estimate := track.estimate(frame)) is known.get(frame):
                    continue
                changed.append(frame)
                if estimate:
                    known[frame] = estimate
                else:
                    del known[frame]
                if frame in self._beaten or (estimate and estimate.trusted):
                    frames.add(frame)
            self._mark(number, changed)
        for frame in frames:
            self._judge(frame)

    def _judge(self, frame: int) -> None:
        """Apply exclusion to a frame, if two targets meet on it."""
        before = self._beaten.pop(frame, {})
        sure = {
            number: row
            for number, target in self._targets.items()
            if frame in target.boxes or frame in self._estimates[number]
            if (row := self._row(number, frame)) and row.estimate.trusted
        }
        if len(sure) > 1 and not all(row.given for row in sure.values()):
            boxes = np.array([row.estimate.box for row in sure.values()])
            if (overlap(boxes[:, None], boxes) > SAME_OBJECT).sum() > len(sure):
                judged = zip(sure, self._pipeline.exclusive(list(sure.values())), strict=True)
                self._beaten[frame] = {n: row.estimate for n, row in judged if row is not sure[n]}
        for number in before.keys() ^ self._beaten.get(frame, {}):
            self._mark(number, [frame])

    def _mark(self, number: int, frames: list[int]) -> None:
        if frames:
            self._changed[number][frames] = self.revision
            self._doubts.pop(number, None)


def _values(frame: int, estimate: Estimate | None) -> list[object]:
    if estimate is None:
        return [frame]
    box = (round(float(value), 2) for value in estimate.box)
    kind = "unsure" if estimate.status == "tracking" and not estimate.trusted else estimate.status
    return [frame, *box, round(float(estimate.confidence), 3), kind]
