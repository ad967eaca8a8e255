"""The ranges of a track that a person should look at."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from keepsight.formats.track_file import Row

_BRIDGED = 5  # trusted frames in a row that do not end a range
_SHOWN_RANGES, _SHOWN_TARGETS = 3, 5


class DoubtfulRange(NamedTuple):
    """Frames in which a target is not trusted, and the lowest confidence among them."""

    target: str
    frames: range
    confidence: float


class Doubts:
    """Collects the doubtful ranges of rows that come in the order of their frames."""

    def __init__(self) -> None:
        self._ranges: list[DoubtfulRange] = []
        self._open: dict[str, int] = {}  # where each target's latest range is, if it may go on

    def add(self, rows: Iterable[Row]) -> None:
        for frame, _, target, estimate, given, *_ in rows:
            confidence = round(estimate.confidence, 3)  # as the CSV has it
            if given:
                self._open.pop(target, None)
            elif not replace(estimate, confidence=confidence).trusted:
                index = self._open.get(target)
                if index is not None and frame <= self._ranges[index].frames.stop + _BRIDGED:
                    _, frames, lowest = self._ranges[index]
                    longer = range(frames.start, frame + 1)
                    self._ranges[index] = DoubtfulRange(target, longer, min(lowest, confidence))
                else:
                    self._open[target] = len(self._ranges)
                    self._ranges.append(DoubtfulRange(target, range(frame, frame + 1), confidence))

    def worst_first(self) -> list[DoubtfulRange]:
        return sorted(self._ranges, key=rank)


def rank(doubt: DoubtfulRange) -> tuple[float, int]:
    """Sorts the lowest confidence first, and of equals the longest range."""
    return doubt.confidence, -len(doubt.frames)


def doubtful(rows: Iterable[Row]) -> list[DoubtfulRange]:
    """The ranges in which a target is not `tracking` with a confidence of a half or more.

    The lowest confidence comes first. A range goes on over up to five trusted frames, and ends
    at a row that the user gave.

    Args:
        rows: a track, as `track` or `read_track` gives it.
    """
    doubts = Doubts()
    doubts.add(sorted(rows, key=lambda row: row.frame))
    return doubts.worst_first()


def summary(ranges: Iterable[tuple[str, range]]) -> list[str]:
    """A few lines for a person, from names and ranges with the worst first.

    >>> summary([("car", range(40, 60)), ("car", range(7, 8))])
    ['car: check frames 40-59, 7']
    """
    by_name: dict[str, list[range]] = {}
    for name, frames in ranges:
        by_name.setdefault(name, []).append(frames)
    lines = []
    for name, spans in list(by_name.items())[:_SHOWN_TARGETS]:
        shown = (f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans[:_SHOWN_RANGES])
        more = len(spans) - _SHOWN_RANGES
        lines.append(f"{name}: check frames {', '.join(shown)}" + f" and {more} more" * (more > 0))
    if (more := len(by_name) - _SHOWN_TARGETS) > 0:
        lines.append(f"Targets with doubtful frames that are not shown: {more}")
    return lines
