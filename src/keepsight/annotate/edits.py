"""The changes that the page can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from keepsight.annotate.shown import ShownTracks
from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.jobs.labels_file import SavedTarget, Targets
from keepsight.jobs.targets import range_at
from keepsight.multi_tracker import MOST_TARGETS
from keepsight.tracker import check_box
from keepsight.video.video import Outline

NEEDING_TRACKS = ("accept", "split", "swap")
"""The actions that read what was tracked."""

type _Marks = tuple[dict[int, Box], list[range]]  # boxes and absences


@dataclass
class Edit:
    """A request from the page, whose `action` says which other keys it has."""

    request: Mapping[str, Any]
    targets: Targets
    outline: Outline
    shown: ShownTracks
    first_category: str  # the class of a video's first target

    def result(self) -> Targets:
        """The targets after the edit. One that loses its last box is gone."""
        match self.request.get("action"):
            case "add":
                last = self.targets[max(self.targets)] if self.targets else None
                category = last.category if last else self.first_category
                changes = self._new(({self._frame(): self._box()}, []), category)
            case "split":
                changes = self._split(self._id(), self._frame())
            case "swap":
                changes = self._swap(*self._pair(), self._frame())
            case "merge":
                changes = self._merge(*self._pair())
            case _:
                changes = {self._id(): self._changed(self._id())}
        return {n: target for n, target in {**self.targets, **changes}.items() if target}

    def _changed(self, number: int) -> SavedTarget | None:
        old = self.targets[number]
        match action := self.request.get("action"):
            case "box":
                frame, absent = self._frame(), list(old.absent)
                if absence := range_at(old.absent, frame):  # the target is back from here on
                    absent[absent.index(absence)] = range(absence.start, frame)
                return old.but(boxes=old.boxes | {frame: self._box()}, absent=filter(None, absent))
            case "unbox":
                (boxes := dict(old.boxes)).pop(self._frame(), None)
                return old.but(boxes=boxes) if boxes else None
            case "absent":
                first, last = sorted((self._frame(), self._frame("to")))
                return old.but(absent=[*old.absent, range(first, last + 1)])
            case "present":
                return old.but(absent=[each for each in old.absent if self._frame() not in each])
            case "accept":
                for _, frames, confidence in self.shown.doubts(number):
                    if self._frame() in frames:
                        return old.but(accepted=old.accepted | {(frames, confidence)})
                raise InputError(f"{old.name!r} is not in doubt on frame {self._frame()}")
            case "name":
                name, category = self.request.get("name", old.name), self.request.get("class")
                new = old.but(name=name, category=old.category if category is None else category)
                if new.name != old.name and new.name in self._names():
                    raise InputError(f"another target is called {new.name!r}")
                return new
            case "delete":
                return None
        raise InputError(f"unknown action {str(action)[:40]!r}")

    def _new(self, marks: _Marks, category: str) -> dict[int, SavedTarget | None]:
        """A target whose name is the first free number."""
        if len(self.targets) >= MOST_TARGETS:
            raise InputError(f"a video can have {MOST_TARGETS} targets at most")
        taken = self._names() | {str(target.export_id) for target in self.targets.values()}
        name = next(str(number) for number in count(1) if str(number) not in taken)
        target = SavedTarget(name, marks[0], absent=marks[1], category=category)
        return {max(self.targets, default=0) + 1: target}

    def _split(self, number: int, frame: int) -> dict[int, SavedTarget | None]:
        """The target ends before the frame, and a new one has the rest."""
        before, after = self._halves(number, frame)
        if not (before[0] and after[0]):
            side = "from" if before[0] else "before"
            name = self.targets[number].name
            raise InputError(f"{name!r} has no box to go on from {side} frame {frame}; draw one")
        ended = self._joined(number, before, ({}, [range(frame, len(self.outline.times))]))
        new = self._new((after[0], [range(frame), *after[1]]), ended.category)
        return {number: ended, **new}

    def _swap(self, one: int, other: int, frame: int) -> dict[int, SavedTarget | None]:
        """From the frame on, each has what the other had."""
        first, second = self._halves(one, frame), self._halves(other, frame)
        return {
            one: self._joined(one, first[0], second[1]),
            other: self._joined(other, second[0], first[1]),
        }

    def _merge(self, one: int, other: int) -> dict[int, SavedTarget | None]:
        """The first takes the other's boxes, and is absent only where both were."""
        kept, taken = self.targets[one], self.targets[other]
        absent = [part for frames in kept.absent for part in _within(taken.absent, frames)]
        return {one: kept.but(boxes=taken.boxes | kept.boxes, absent=absent), other: None}

    def _joined(self, number: int, before: _Marks, after: _Marks) -> SavedTarget:
        target = self.targets[number]
        if not (boxes := before[0] | after[0]):
            raise InputError(f"that would leave {target.name!r} with no box")
        return target.but(boxes=boxes, absent=before[1] + after[1])

    def _halves(self, number: int, frame: int) -> tuple[_Marks, _Marks]:
        """What is said of a target before a frame, and from it on."""
        before, after = range(frame), range(frame, len(self.outline.times))
        return self._part(number, before, -1), self._part(number, after, 1)

    def _part(self, number: int, frames: range, step: int) -> _Marks:
        """The nearest box in view becomes given, so that no pass goes on over the cut."""
        target = self.targets[number]
        boxes = {frame: box for frame, box in target.boxes.items() if frame in frames}
        for frame in frames[::step]:
            if frame in boxes or target.is_absent(frame):
                break
            if not (estimate := self.shown.estimate(number, frame)):
                raise InputError(f"{target.name!r} is not tracked on frame {frame} yet")
            if estimate.status is Status.TRACKING:
                boxes[frame] = check_box(estimate.box, *self.outline.size)
                break
        return boxes, _within(target.absent, frames)

    def _names(self) -> set[str]:
        return {target.name for target in self.targets.values()}

    def _box(self) -> Box:
        return check_box(self.request.get("box", ()), *self.outline.size)

    def _frame(self, key: str = "frame") -> int:
        length = len(self.outline.times)
        if type(value := self.request.get(key)) is not int or not 0 <= value < length:
            raise InputError(f"{key} must be a frame from 0 to {length - 1}")
        return value

    def _id(self, key: str = "id") -> int:
        if not isinstance(number := self.request.get(key), int) or number not in self.targets:
            raise InputError("that target no longer exists")
        return number

    def _pair(self) -> tuple[int, int]:
        if self._id() == self._id("other"):
            raise InputError("choose two different targets")
        return self._id(), self._id("other")


def _within(ranges: tuple[range, ...], frames: range) -> list[range]:
    parts = (range(max(each.start, frames.start), min(each.stop, frames.stop)) for each in ranges)
    return list(filter(None, parts))
