"""Files of truth or results: box files, MOTChallenge rows and track CSVs. See docs/formats.md."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats import mot
from keepsight.formats.columns import FRAME, BoxColumns, box_form
from keepsight.formats.tables import Table, read_lines, split_numbers, to_number
from keepsight.formats.track_file import is_track_header, parse_frame, track_rows
from keepsight.video.pictures import natural_key

Boxes = NDArray[np.float64]
"""(frames, 4): x, y, width and height, all NaN where a frame has no target."""

SUFFIXES = (".txt", ".csv", ".tsv")

_NO_TARGET = Box(*[np.nan] * 4)
_CLASS_COLUMNS = ("class", "classname", "category", "label")
_PICTURE_NAME = re.compile(r"^\D*(\d+)\.(jpe?g|png|bmp)$", re.I)
_MASK_ROW = re.compile(r"m\d{1,9}(,\d{1,9}){3,}\s*")


class _Row(NamedTuple):
    place: str
    frame: int  # or, in a file with no frame numbers, the row's index
    box: Box
    target: str = ""
    confidence: float = np.nan
    status: Status = Status.TRACKING
    category: str = ""


class Track(NamedTuple):
    """One target's boxes, with an entry for each frame in each array."""

    boxes: Boxes
    confidence: NDArray[np.float64]  # NaN where the file gives none
    status: NDArray[np.str_]  # `tracking` for a box that the file says no more of; "" for no row

    @classmethod
    def of_boxes(cls, boxes: Boxes, status: str = Status.TRACKING) -> Self:
        return cls(boxes, np.full(len(boxes), np.nan), np.full(len(boxes), status, "U8"))


type _Rows = tuple[NDArray[np.int_], Track]  # a target's frames, and an entry for each of those


@dataclass(frozen=True)
class BoxFile:
    """A parsed file. Its rows are frames in order, unless they are `numbered`."""

    path: Path
    targets: dict[str, _Rows]  # by name; "" where the file names none
    length: int  # the last frame's number plus 1 or, with no numbers, the rows, blank ones too
    numbered: bool = False
    may_count_from_1: bool = False
    classes: dict[str, str] = field(default_factory=dict)  # by target, where a column gives them

    def track(
        self, frames: int | None = None, target: str | None = None, *, cut: bool = False
    ) -> Track:
        """One target's track, from frame 0.

        Args:
            frames: how many frames there are, if that is known.
            target: which one, in a file that has several.
            cut: whether rows past the last frame are dropped, and not an error.
        """
        if target is None and len(self.targets) > 1:
            raise InputError(f"{self.path} has {len(self.targets)} targets, where one is needed")
        numbers, rows = self.targets[min(self.targets) if target is None else target]
        place = self._by_number if self.numbered else self._by_order
        numbers, length = place(numbers, frames, cut)
        if self.numbered or length != len(numbers):
            track, kept = Track.of_boxes(np.full((length, 4), np.nan), ""), numbers < length
            for whole, given in zip(track, rows, strict=True):
                whole[numbers[kept]] = given[kept]
        else:
            track = rows._replace(boxes=rows.boxes.copy())
        boxes = track.boxes
        boxes[~((boxes[:, 2] > 0) & (boxes[:, 3] > 0) & np.isfinite(boxes).all(1))] = np.nan
        return track

    def _by_order(
        self, rows: NDArray[np.int_], frames: int | None, cut: bool
    ) -> tuple[NDArray[np.int_], int]:
        """Blank rows are dropped, unless the count of frames shows that they stand for frames."""
        if frames is None or frames == len(rows):
            return np.arange(len(rows)), len(rows)
        if frames in (rows[-1] + 1, self.length) or (cut and frames < len(rows) == rows[-1] + 1):
            return rows, frames
        raise InputError(
            f"{self.path} has {len(rows)} rows of boxes, but there are {frames} frames"
        )

    def _by_number(
        self, numbers: NDArray[np.int_], frames: int | None, cut: bool
    ) -> tuple[NDArray[np.int_], int]:
        last, first = self.length - 1, 0
        if self.may_count_from_1:
            has_1 = any(1 in each for each, _ in self.targets.values())
            if has_1 and frames and last < frames:
                raise InputError(
                    f"{self.path} may count its {frames} frames from 0 or from 1;"
                    " add a row for the first or the last frame, even one with no box"
                )
            first = int(has_1 or last == frames)
        if frames and numbers.max() - first >= frames and not cut:
            raise InputError(
                f"{self.path} has a row past the end of the {frames} frames,"
                f" for frame {numbers.max() - first} counting from 0"
            )
        return numbers - first, frames or self.length - first


# A file of several targets is asked for by each of them in turn, so the latest ones are kept.
_recent: deque[tuple[object, BoxFile]] = deque(maxlen=64)


def read_box_file(path: Path) -> BoxFile:
    """Parse a box file, a file of MOTChallenge rows or a track CSV."""
    stamp = path.absolute(), (stat := path.stat()).st_mtime_ns, stat.st_size, stat.st_ino
    if not (file := dict(_recent).get(stamp)):
        file = _parse(path, read_lines(path))
        if len(file.targets) > 1:
            _recent.append((stamp, file))
    return file


def several_targets(path: Path, least: int = 2) -> dict[str, _Rows]:
    """A file's targets, if it names at least this many. A faulty file is left to its reader."""
    with suppress(InputError, OSError):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            plain = _is_plain(file.readline(1000))
        if not plain and len(targets := read_box_file(path).targets) >= least:
            return targets
    return {}


def read_boxes(path: Path, frames: int | None = None) -> Boxes:
    """The boxes in a file of one target, for this many frames if that is given."""
    return read_box_file(path).track(frames).boxes


def format_boxes(boxes: Boxes) -> bytes:
    """Comma-separated rows, as other toolkits read them."""
    return "".join("{:.3f},{:.3f},{:.3f},{:.3f}\n".format(*row) for row in boxes.tolist()).encode()


def holds_boxes(path: Path) -> bool:
    """Whether a text file begins like boxes, even faulty ones, and not notes, names or flags."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(1 << 16).replace("\0", "").split("\n")
    if all(map(_is_plain, lines[:3])):
        return True
    try:
        table = Table(path, box_form, lines)
    except InputError:  # the header is there, but not at the top
        return True
    boxes = prose = 0
    for _, cells in () if table.names else table.rows():
        numbers = [number for number in map(to_number, cells) if number is not None]
        prose += len(numbers) * 2 < len(cells)
        boxes += len(numbers) >= max(3, len(cells) / 2) and not set(numbers) <= {0, 1}
        if boxes > 20:
            break
    return bool(table.names) or boxes > prose


def _is_plain(line: str) -> bool:
    """Whether a line is four numbers."""
    cells = split_numbers(line)
    return len(cells) == 4 and None not in map(to_number, cells)


def _parse(path: Path, lines: list[str]) -> BoxFile:
    with suppress(ValueError):
        # Most files are plain, and NumPy reads those many times faster.
        if _is_plain(lines[0]):
            delimiter = "," if "," in lines[0] else None
            boxes = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
            if boxes.shape == (count := len(lines), 4):
                return BoxFile(path, {"": (np.arange(count), Track.of_boxes(boxes))}, count)

    lines = list(map(_mask_as_box, lines))
    table = Table(path, lambda names: box_form(names) and not mot.is_header(names), lines)
    if is_track_header(table.names):
        rows = (
            _Row("", frame, each.box, target, each.confidence, each.status, category)
            for frame, _, target, each, _, category in track_rows(table)
        )
        return _numbered(path, rows)
    if (frame := table.column("frame", *FRAME)) is not None:
        named = _named_rows(table, frame)
        return _numbered(path, named, all(row.frame for row in named))
    if table.names:
        columns = BoxColumns(table)
        rows_of_cells = table.rows(blanks=True, text_first=0 not in columns.indices)
        return _in_order(path, [_named_box(table, columns, *row) for row in rows_of_cells])
    values = [(place, table.numbers(cells, place)) for place, cells in table.rows(blanks=True)]
    if mot.are_rows([row for _, row in values if row]):
        return _numbered(path, _mot_rows(values))
    if Table(path, _numbers_unknown_boxes, lines).names:
        raise InputError(f"{path} has a frame column, so it needs x, y, width and height as well")
    return _in_order(path, [_plain_box(*row, first=not n) for n, row in enumerate(values)])


def _numbers_unknown_boxes(names: list[str]) -> bool:
    """Whether these names head frame numbers, which must not be taken for coordinates."""
    return any(re.fullmatch(FRAME[-1], name) for name in names) and bool({"x", "x1"} & set(names))


def _in_order(path: Path, boxes: list[Box | None]) -> BoxFile:
    """None stands for a blank row."""
    rows = (_Row("", index, box) for index, box in enumerate(boxes) if box)
    return BoxFile(path, _by_target(path, rows), len(boxes))


def _numbered(path: Path, rows: Iterable[_Row], may_count_from_1: bool = False) -> BoxFile:
    targets = _by_target(path, rows := list(rows))
    last = max(int(frames.max()) for frames, _ in targets.values())
    classes = {row.target: row.category for row in rows if row.category}
    return BoxFile(path, targets, last + 1, True, may_count_from_1, classes)


def _by_target(path: Path, rows: Iterable[_Row]) -> dict[str, _Rows]:
    found: dict[str, dict[int, _Row]] = defaultdict(dict)
    for row in rows:
        if found[row.target].setdefault(row.frame, row) is not row:
            raise InputError(f"{row.place}: a second row for the same target and frame")
    if not found:
        raise InputError(f"{path} holds no boxes")
    targets = {}
    for target in sorted(found, key=natural_key):
        _, frames, boxes, _, confidence, status, _ = zip(*found[target].values(), strict=True)
        targets[target] = np.array(frames), Track(*map(np.array, (boxes, confidence, status)))
    return targets


def _named_rows(table: Table, frame: int) -> list[_Row]:
    """The rows under a header that has a frame column."""
    columns, rows = BoxColumns(table), []
    kind = next((n for n, name in enumerate(table.names) if name in _CLASS_COLUMNS), None)
    for place, cells in table.rows(text_first=0 not in (frame, *columns.indices)):
        cells = table.fit(cells, place, _titled(table))
        number = parse_frame(_PICTURE_NAME.sub(r"\1", cells[frame]), place)
        category = "" if kind is None else cells[kind]
        rows.append((_Row(place, number, columns.box(cells, place), category=category), cells))
    target = table.column("target", "(target|object|track)(name|id)?")
    # Unless frames repeat, these may name the rows or their pictures.
    if target is None and len({row.frame for row, _ in rows}) < len(rows):
        target = table.column("target", "id", "name")
    return [row if target is None else row._replace(target=cells[target]) for row, cells in rows]


def _titled(table: Table) -> int:
    """How many cells a row needs. With one missing, the others could be in any column."""
    return max(count for count, name in enumerate(table.names, 1) if name)


def _mot_rows(values: list[tuple[str, list[float]]]) -> Iterator[_Row]:
    for place, numbers in values:
        if numbers:
            row = mot.parse_row(numbers, place)
            if (frame := parse_frame(f"{row.frame:.0f}", place)) < 1:
                raise InputError(f"{place}: MOTChallenge counts frames from 1")
            status = Status.TRACKING if row.visibility else Status.OCCLUDED
            yield _Row(place, frame - 1, row.box, f"{row.target:.0f}", status=status)


def _named_box(table: Table, columns: BoxColumns, place: str, cells: list[str]) -> Box | None:
    if not cells:
        return None
    if cells[0].lower() in ("0", "nan") and not any(cells[1:]):
        return _NO_TARGET
    return columns.box(table.fit(cells, place, _titled(table)), place)


def _plain_box(place: str, row: list[float], first: bool) -> Box | None:
    match row:
        case []:
            return None
        case [code] if code == 0 or np.isnan(code) or (first and code == 1):
            return _NO_TARGET  # in VOT's results, 1 stands for the box that the tracker was given
        case [1 | 2]:
            raise InputError(f"{place} marks a failure or a restart; only one pass can be scored")
        case [x, y, width, height]:
            return Box(x, y, width, height)
    if len(row) >= 8 and len(row) % 2 == 0:
        return Box.bounding(row)
    raise InputError(
        f"{place} has {len(row)} values, not x, y, width and height or a polygon;"
        " name any further columns in a header"
    )


def _mask_as_box(line: str) -> str:
    """VOT's mask rows give the mask's rectangle, then run lengths that start with background."""
    if not (line.startswith("m") and _MASK_ROW.fullmatch(line)):
        return line
    left, top, width, _, *runs = map(int, line[1:].split(","))
    edges, points = np.cumsum(runs).tolist(), []
    for start, end in zip(edges[::2], edges[1::2], strict=False):
        if end > start and width:
            (y0, x0), (y1, x1) = divmod(start, width), divmod(end - 1, width)
            x0, x1 = (x0, x1) if y0 == y1 else (0, width - 1)
            points += [(left + x0, top + y0), (left + x1 + 1, top + y1 + 1)]
    return ",".join(map(str, Box.bounding(points) if points else _NO_TARGET))
