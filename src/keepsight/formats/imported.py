"""Labels that were read, and the rules that turn a file's rows into targets."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate
from keepsight.errors import InputError
from keepsight.formats.track_file import ABSENT, DEFAULT_CATEGORY, LAST_FRAME, Row

MOST_ROWS = 10_000_000
END = LAST_FRAME + 1  # where an absence stops if it lasts to the video's end


@dataclass
class ImportedTarget:
    """What a file says of one target. Frames with no box and no absence are to be tracked."""

    name: str = ""
    category: str = DEFAULT_CATEGORY
    id: int | None = None
    boxes: dict[int, Box] = field(default_factory=dict)
    absent: list[range] = field(default_factory=list)  # in order, and apart

    def add_gaps(self, frames: Iterable[int]) -> None:
        """Make it absent on all but these frames."""
        edges = pairwise([-1, *sorted(frames), END])
        self.absent = [range(last + 1, next_) for last, next_ in edges if next_ > last + 1]

    def add_absence(self, start: int, stop: int) -> None:
        """Add frames that come after all its other absences."""
        if self.absent and self.absent[-1].stop == start:
            start = self.absent.pop().start
        self.absent += filter(None, [range(start, stop)])


@dataclass
class Imported:
    """What a reader gives."""

    targets: list[ImportedTarget]
    class_numbers: Mapping[str, int] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)  # all of them, if the source is a track
    keyframed: Collection[str] = ()  # the targets that have frames left to track

    @classmethod
    def of_track(cls, rows: list[Row]) -> Self:
        """From rows in the order of their frames, some of which the user gave."""
        targets: dict[str, ImportedTarget] = defaultdict(ImportedTarget)
        for row in rows:
            target = targets[row.target]
            target.name, target.category = row.target, row.category
            if row.absent:
                target.add_absence(row.frame, row.frame + 1)
            elif row.given:
                target.boxes[row.frame] = row.estimate.box
        return cls(list(targets.values()), rows=rows)

    @property
    def ids(self) -> dict[str, int]:
        return {target.name: target.id for target in self.targets if target.id is not None}

    def all_rows(self, times: Sequence[float | None] = ()) -> list[Row]:
        """The source's rows, or else one for each box and each absent frame."""
        if self.rows:
            return self.rows
        if sum(len(each.boxes) + sum(map(len, each.absent)) for each in self.targets) > MOST_ROWS:
            raise InputError(f"the labels make over {MOST_ROWS:,} rows, the limit for a conversion")
        rows = []
        for target in self.targets:
            estimates = {frame: ABSENT for frames in target.absent for frame in frames}
            estimates |= {frame: Estimate.given(box) for frame, box in target.boxes.items()}
            for frame, estimate in estimates.items():
                time = times[frame] if times else None
                rows.append(Row(frame, time, target.name, estimate, True, target.category))
        return rows


class Mark(NamedTuple):
    """A box in a format that has no keyframes."""

    frame: int
    id: int | None
    category: str
    box: Box
    name: str = ""


def targets_of(marks: Iterable[Mark], left_out: Counter[str]) -> list[ImportedTarget]:
    """A target for each id. With no id, each box of the first labelled picture starts one."""
    tracks: dict[int | None, list[Mark]] = defaultdict(list)
    for mark in marks:
        tracks[mark.id].append(mark)
    loose, targets = [mark for mark in tracks.pop(None, ()) if is_box(mark.box)], []
    for number, track in tracks.items():
        if len(boxes := {mark.frame: mark.box for mark in track}) < len(track):
            ((frame, _),) = Counter(mark.frame for mark in track).most_common(1)
            raise InputError(f"the id {number} has two boxes on frame {frame}, counting from 0")
        ((category, count),) = Counter(mark.category for mark in track).most_common(1)
        left_out["changes of class"] += len(track) - count
        targets.append(ImportedTarget(track[0].name, category, number, boxes))
    add_absences(targets)
    first = min((mark.frame for mark in loose), default=0)
    starts = [mark for mark in loose if mark.frame == first]
    left_out["later boxes with no track id"] += len(loose) - len(starts)
    return targets + [ImportedTarget(m.name, m.category, None, {first: m.box}) for m in starts]


def add_absences(targets: Collection[ImportedTarget]) -> None:
    """Make absences of empty boxes, and of the missing rows of consecutively labelled targets."""
    for target, dense in zip(targets, are_dense([each.boxes for each in targets]), strict=True):
        empty = [frame for frame, box in target.boxes.items() if not is_box(box)]
        for frame in sorted(empty):
            del target.boxes[frame]
            target.add_absence(frame, frame + 1)
        if dense:
            target.add_gaps(target.boxes)


def are_dense(tracks: Collection[Collection[int]]) -> list[bool]:
    """Whether each track is labelled on consecutive frames: most of its steps are of one frame.

    Where that holds for the file as a whole, one such step, or a single row, is enough.

    >>> are_dense([{0, 1, 2, 3, 4, 9}, {0, 30}, {7}]), are_dense([{0, 1, 30}, {7}])
    ([True, False, True], [False, False])
    """
    counts = [(sum(n + 1 in frames for n in frames), max(len(frames) - 1, 0)) for frames in tracks]
    whole = sum(2 * ones - steps for ones, steps in counts) > 0
    return [2 * ones > steps or (whole and (ones > 0 or not steps)) for ones, steps in counts]


def is_box(box: Box) -> bool:
    """False for the zeros or NaNs that stand for no target."""
    return box.width > 0 and box.height > 0 and math.isfinite(sum(box))


def rounded(x: float, y: float, width: float, height: float, scale: float = 1e4) -> Box:
    """The box to 1 / `scale` of a pixel, so that a change of units leaves no noise in it."""
    return Box(
        (x * scale + 0.5) // 1 / scale,
        (y * scale + 0.5) // 1 / scale,
        (width * scale + 0.5) // 1 / scale,
        (height * scale + 0.5) // 1 / scale,
    )


def upright(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """The smallest upright box that holds this one, turned clockwise about the pivot."""
    turn, centre = math.e ** (1j * math.radians(degrees)), complex(*pivot)
    corners = (complex(box.x + x, box.y + y) for x in (0, box.width) for y in (0, box.height))
    turned = [(corner - centre) * turn + centre for corner in corners]
    return rounded(*Box.bounding([(point.real, point.imag) for point in turned]))
