"""The track CSV. See docs/formats.md."""

import csv
import math
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TextIO

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.errors import InputError
from keepsight.formats.tables import Table, to_numbers
from keepsight.video.pictures import natural_key

# Every track CSV begins so. `class` follows, except in the files of Keepsight 0.2.
HEADER = "frame,time,target,x,y,width,height,angle,confidence,status,given"
DEFAULT_CATEGORY = "object"
LAST_FRAME = 20_000_000  # over a week at 30 frames a second
ABSENT = Estimate(Box(*[math.nan] * 4), 0.0, Status.LOST)

_COLUMNS = [*HEADER.split(","), "class"]
_NEEDED = frozenset({"frame", "target", *Box._fields})
_LONGEST_NAME = 500
_UNWRITABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_RISKY = ("=", "+", "-", "@", "'")
_FRAME = re.compile(r"([0-9]{1,12})([.,]0{1,2})?")  # 1.000 could be a thousand
_FLAGS = {"": False, "0": False, "false": False, "1": True, "true": True}
_STATUSES = {"": Status.TRACKING} | {status.value: status for status in Status}


class Row(NamedTuple):
    """One target on one frame."""

    frame: int
    time: float | None
    target: str
    estimate: Estimate
    given: bool
    category: str = DEFAULT_CATEGORY  # the target's class

    @property
    def absent(self) -> bool:
        """Whether the user marked the target as not there. Its box is then all NaN."""
        return self.given and self.estimate.status == Status.LOST


def check_name(name: object, kind: str) -> str:
    """A target's name or class, as every format can hold it."""
    text = name.strip() if isinstance(name, str) else ""
    if not 0 < len(text) <= _LONGEST_NAME or _UNWRITABLE.search(text):
        raise InputError(
            f"a {kind} is one line of 1 to {_LONGEST_NAME} characters, not {ascii(name)[:60]}"
        )
    return text


class TrackWriter:
    def __init__(self, file: TextIO) -> None:
        self._file, self._csv = file, csv.writer(file, lineterminator="\n")
        self._csv.writerow(_COLUMNS)

    def write(self, rows: Iterable[Row]) -> None:
        """Write one frame's rows, and hand them to the system so that a kill cannot lose them."""
        for row in rows:
            estimate = row.estimate
            # The user's own boxes keep every digit.
            form = ".15g" if row.given else ".2f"
            box = [
                "" if row.absent or math.isnan(value) else format(value, form)
                for value in estimate.box
            ]
            seconds = "" if row.time is None else f"{row.time:.6f}"
            angle = "" if estimate.angle is None else f"{estimate.angle:z.1f}"
            belief = (f"{estimate.confidence:.3f}", estimate.status, int(row.given))
            name, category = _as_text(row.target), _as_text(row.category)
            self._csv.writerow([row.frame, seconds, name, *box, angle, *belief, category])
        self._file.flush()


def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.startswith(_RISKY) else name


@lru_cache(4096)
def _from_text(cell: str) -> str:
    """The inverse of `_as_text`, with one copy of a name for all its rows."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_RISKY) else cell


def in_order(rows: Iterable[Row]) -> list[Row]:
    """By frame, and then by target."""
    rows = list(rows)
    names = sorted({row.target for row in rows}, key=natural_key)
    rank = {name: place for place, name in enumerate(names)}
    return sorted(rows, key=lambda row: (row.frame, rank[row.target]))


def is_track_header(names: list[str]) -> bool:
    return _NEEDED.issubset(names)


def read_track(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of the track CSV at `path`, in order, also after a spreadsheet has saved it.

    Raises:
        InputError: with the line and the cause, for a row that cannot be read for certain.
    """
    if not (table := Table(Path(path), is_track_header)).names:
        raise InputError(f"{path} is not a track CSV: it lacks the header {HEADER}")
    if not (rows := in_order(track_rows(table))):
        raise InputError(f"{path} holds no rows")
    return rows


def track_rows(table: Table) -> list[Row]:
    """The rows of a table that has a track's header, in the file's order."""
    columns = {name: index for name in _COLUMNS if (index := table.column(name)) is not None}
    fewest = 1 + max(index for name, index in columns.items() if name != "class")
    rows: dict[tuple[int, str], Row] = {}
    classes: dict[str, str] = {}
    for place, cells in table.rows():
        cells = table.fit(cells, place, fewest)
        row = _row(table, {name: cells[index] for name, index in columns.items()}, place)
        if rows.setdefault((row.frame, row.target), row) is not row:
            raise InputError(f"{place}: a second row for {row.target!r} on frame {row.frame}")
        if row.category and classes.setdefault(row.target, row.category) != row.category:
            raise InputError(
                f"{place}: {row.target!r} has the class {classes[row.target]!r} in an earlier row"
            )
    return [
        row if row.category else row._replace(category=classes.get(row.target, DEFAULT_CATEGORY))
        for row in rows.values()
    ]


def parse_frame(text: str, place: str) -> int:
    if not (frame := _FRAME.fullmatch(text)) or int(frame[1]) > LAST_FRAME:
        raise InputError(
            f"{place}: frame must be a whole number up to {LAST_FRAME}, with no separators,"
            f" not {text[:40]!r}"
        )
    return int(frame[1])


@lru_cache(64)
def _flag(cell: str) -> bool | None:
    return _FLAGS.get(re.sub(r"[.,]0+$", "", cell.lower()))


def _row(table: Table, cells: dict[str, str], place: str) -> Row:
    def refuse(column: str, wanted: str) -> InputError:
        return InputError(f"{place}: {column} must be {wanted}, not {cells.get(column, '')[:40]!r}")

    frame = parse_frame(cells["frame"], place)
    if not (name := _from_text(cells["target"])):
        raise refuse("target", "a name")
    category = _from_text(cells.get("class", ""))
    if (given := _flag(cells.get("given", ""))) is None:
        raise refuse("given", "0 or 1")
    if not (status := _STATUSES.get(cells.get("status", "").lower())):
        raise refuse("status", "tracking, occluded or lost")
    values = to_numbers([cells.get(name, "") for name in ("time", "angle", "confidence")], place)
    time, angle, confidence = [None if math.isnan(value) else value for value in values]
    if confidence is not None and not 0 <= confidence <= 1:
        raise refuse("confidence", "from 0 to 1")
    if not math.isfinite((time or 0) + (angle or 0)):
        raise InputError(f"{place}: time and angle must be finite")

    box = Box(*table.numbers([cells[side] for side in Box._fields], place))
    if all(map(math.isnan, box)):  # also how a person blanks a row to say so
        return Row(frame, time, name, ABSENT, True, category)
    if not (sum(map(abs, box)) < 1e9 and box.width > 0 and box.height > 0):
        raise InputError(f"{place}: a box needs x, y, and a width and height above 0, or no values")
    if given and status == Status.LOST:
        raise InputError(
            f"{place} has a box, but says that the target is absent;"
            " set its status to tracking, or empty the box"
        )
    if confidence is not None and not given and not cells.get("status"):  # so perhaps a guess
        raise refuse("status", "tracking, occluded or lost")
    estimate = Estimate(box, 1.0 if confidence is None else confidence, status, angle)
    typed = confidence is None and status == Status.TRACKING and not cells.get("given")
    return Row(frame, time, name, estimate, given or typed, category)
