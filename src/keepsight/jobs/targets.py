"""Targets, and what the user says about them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from numbers import Integral
from typing import SupportsFloat

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.formats.track_file import DEFAULT_CATEGORY, LAST_FRAME, check_name
from keepsight.multi_tracker import MOST_TARGETS
from keepsight.tracker import as_box
from keepsight.video.pictures import natural_key

_BOX = re.compile(r"(?:(?P<name>.*)=)?(?P<box>[^=@]*)(?:@\s*(?P<frame>[0-9]{1,12})\s*)?")
_FRAMES = re.compile(
    r"\s*(?P<first>[0-9]{1,12})\s*(?:(?P<dash>[-\u2013])\s*(?P<last>[0-9]{1,12})?\s*)?"
)


class Target:
    """An object to follow.

    Args:
        name: what its rows are called.
        boxes: x, y, width and height in pixels, by frame from 0. Later ones are corrections.
        absent: ranges of frames in which it is not there.
        category: its class, for exports.
    """

    def __init__(
        self,
        name: str,
        boxes: Mapping[int, Iterable[SupportsFloat]],
        *,
        absent: Iterable[range] = (),
        category: str = DEFAULT_CATEGORY,
    ) -> None:
        self.name, self.category = check_name(name, "name"), check_name(category, "class")
        if not isinstance(boxes, Mapping) or not boxes:
            raise InputError(f"the target {name!r} needs boxes by frame, such as {{0: box}}")
        for frame in boxes:
            if not isinstance(frame, (int, Integral)) or not 0 <= int(frame) <= LAST_FRAME:
                raise InputError(f"a frame is a whole number from 0 to {LAST_FRAME}, not {frame!r}")
        self.boxes = {int(frame): as_box(boxes[frame]) for frame in sorted(boxes)}
        self.absent = joined(map(check_frames, absent))
        frames = list(self.boxes)
        for absence in self.absent:
            index = bisect_left(frames, absence.start)
            if index < len(frames) and (frame := frames[index]) in absence:
                raise InputError(
                    f"{name!r} has a box on frame {frame}, so it cannot be absent there"
                )

    def is_absent(self, frame: int) -> bool:
        return range_at(self.absent, frame) is not None

    def __repr__(self) -> str:
        return (
            f"Target({self.name!r}, {self.boxes}, absent={self.absent}, category={self.category!r})"
        )


def check_frames(frames: range) -> range:
    if not (isinstance(frames, range) and frames.step == 1 and 0 <= frames.start < frames.stop):
        raise InputError(f"frames are a range such as range(10, 20), not {frames!r}")
    return frames


def joined(ranges: Iterable[range], gap: int = 0) -> tuple[range, ...]:
    """The same frames as ordered ranges, those at most `gap` frames apart made one.

    >>> joined([range(7, 9), range(0, 3), range(3, 5)])
    (range(0, 5), range(7, 9))
    """
    result: list[range] = []
    for frames in sorted(filter(None, ranges), key=lambda frames: frames.start):
        if result and frames.start <= result[-1].stop + gap:
            result[-1] = range(result[-1].start, max(result[-1].stop, frames.stop))
        else:
            result.append(frames)
    return tuple(result)


def range_at(ranges: tuple[range, ...], frame: int) -> range | None:
    """Which of these ordered ranges holds the frame."""
    index = bisect_right(ranges, frame, key=lambda frames: frames.start) - 1
    return ranges[index] if index >= 0 and frame < ranges[index].stop else None


def parse_targets(
    boxes: Iterable[str],
    absences: Iterable[str] = (),
    classes: Iterable[str] = (),
    known: Iterable[Target] = (),
) -> list[Target]:
    """Targets from `[NAME=]X,Y,W,H[@FRAME]`, `[NAME=]FIRST-LAST` and `[NAME=]CLASS`.

    These add to the `known` targets, and correct them.

    >>> parse_targets(["1,2,3,4", "car=5,6,7,8@9"])[1].boxes
    {9: Box(x=5.0, y=6.0, width=7.0, height=8.0)}
    """
    targets = {each.name: each for each in with_boxes(known, list(map(_parse_box, boxes)))}
    absent: dict[str, list[range]] = {name: list(each.absent) for name, each in targets.items()}
    for text in absences:
        whose, frames = _split_name(text, targets)
        if whose is None and len(targets) > 1:
            raise InputError(f"say which target is absent, as in {next(iter(targets))}={frames}")
        absent[whose or next(iter(targets))].append(parse_frames(frames))
    categories = parse_classes(classes, targets)
    return [
        Target(name, each.boxes, absent=absent[name], category=categories.get(name, each.category))
        for name, each in targets.items()
    ]


def with_boxes(known: Iterable[Target], marks: Collection[tuple[str, int, Box]]) -> list[Target]:
    """Targets after boxes by name and frame. Each that has no name gets the first free number."""
    targets = {target.name: target for target in known}
    names = {*targets, *(name for name, _, _ in marks)}
    free = (str(number) for number in count(1) if str(number) not in names)
    given: dict[str, dict[int, Box]] = {}
    for name, frame, box in marks:
        if given.setdefault(name or next(free), {}).setdefault(frame, box) is not box:
            raise InputError(f"the target {name!r} has two boxes on frame {frame}")
    _check_count(len({*given, *targets}))
    for name, boxes in given.items():
        targets[name] = _corrected(targets[name], boxes) if name in targets else Target(name, boxes)
    return list(targets.values())


def _corrected(target: Target, boxes: Mapping[int, Box]) -> Target:
    """With these boxes too. One in an absence ends it there."""
    absent = (range(a.start, min([a.stop, *(n for n in boxes if n in a)])) for a in target.absent)
    boxes = {**target.boxes, **boxes}
    return Target(target.name, boxes, absent=filter(None, absent), category=target.category)


def within(targets: Iterable[Target], frames: range) -> list[Target]:
    """The targets that have a box in these frames, without their other boxes."""
    return [
        Target(each.name, boxes, absent=each.absent, category=each.category)
        for each in targets
        if (boxes := {frame: box for frame, box in each.boxes.items() if frame in frames})
    ]


def checked_targets(targets: Iterable[Target]) -> list[Target]:
    """A job's targets, in the order of their names."""
    by_name: dict[str, Target] = {}
    for target in targets:
        if not isinstance(target, Target):
            raise InputError(f"each target must be a keepsight.Target, not {target!r}")
        if target.name in by_name:
            raise InputError(f"two targets are called {target.name!r}")
        by_name[target.name] = target
    _check_count(len(by_name))
    return [by_name[name] for name in sorted(by_name, key=natural_key)]


def _check_count(targets: int) -> None:
    if not 0 < targets <= MOST_TARGETS:
        raise InputError(f"a job takes 1 to {MOST_TARGETS} targets, not {targets}")


def parse_classes(texts: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """Each target's class. One with no name is for all the others."""
    classes = dict(_split_name(text, names) for text in texts)
    return {n: classes[n if n in classes else None] for n in names if classes.keys() & {n, None}}


def parse_frames(text: str) -> range:
    """`FIRST-LAST` with both ends included, `FIRST-` to the end, or one frame.

    >>> parse_frames("10-19")
    range(10, 20)
    """
    if parts := _FRAMES.fullmatch(text):
        last = parts["last"] or (LAST_FRAME if parts["dash"] else parts["first"])
        if frames := range(int(parts["first"]), int(last) + 1):
            return frames
    raise InputError(f"frames are FIRST-LAST or FIRST-, such as 100-250, not {text!r}")


def _split_name(text: str, names: Collection[str]) -> tuple[str | None, str]:
    """Names may hold `=` themselves, so the longest one that fits is taken."""
    for sign in reversed(list(re.finditer("=", text))):
        if (name := text[: sign.start()].strip()) in names:
            return name, text[sign.end() :]
    if name := text.rpartition("=")[0]:
        raise InputError(f"there is no target called {name!r}, as in {text!r}")
    return None, text


def _parse_box(text: str) -> tuple[str, int, Box]:
    if parts := _BOX.fullmatch(text):
        numbers = re.split(r"\s*[,;]\s*|\s+", parts["box"].strip("()[] "))
        with suppress(TypeError, ValueError):
            box = Box(*map(float, numbers))
            return (parts["name"] or "").strip(), int(parts["frame"] or 0), box
    raise InputError(f"a box is [NAME=]X,Y,W,H[@FRAME], such as 163,53,45,174, not {text!r}")
