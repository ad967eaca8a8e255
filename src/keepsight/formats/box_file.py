"""Box files: one row a frame. See docs/formats.md."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.formats.tables import (
    read_lines,
    read_table,
    separator_of,
    split_cells,
    split_like,
    to_numbers,
)

Boxes = NDArray[np.float64]
"""(frames, 4): x, y, width and height, all NaN where a frame has no target."""

_NO_TARGET = [np.nan] * 4
_MASK_ROW = re.compile(r"m\d{1,9}(,\d{1,9}){3,}\s*")
_LEFT, _TOP = "x|left|xmin|x1|xtl", "y|top|ymin|y1|ytl"
_SIZES = ("w|width", "h|height")
_CORNER = ("right|xmax|x2|xbr", "bottom|ymax|y2|ybr")
_CENTRE = ("cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y")
_FORMS = {
    "size": (_LEFT, _TOP, *_SIZES),
    "centre": (*_CENTRE, *_SIZES),
    "corners": (_LEFT, _TOP, *_CORNER),
}


def read_boxes(path: Path, frames: int | None = None) -> Boxes:
    """The boxes in a file, which must have `frames` of them if that is given.

    Blank rows are dropped, unless the count of frames shows that they stand for frames.
    """
    lines = read_lines(path)
    with suppress(ValueError):
        # Most files are plain, and NumPy reads those many times faster.
        if lines and lines[0][:1].isdigit():
            delimiter = "," if "," in lines[0] else None
            table = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
            if table.shape[1] == 4 and frames in (None, len(table)):
                return _mark_absent(table)

    header, body = read_table(path, [_mask_as_box(line) for line in lines])
    columns = Columns(header)
    rows = [columns.box(line, place) if split_cells(line) else None for place, line in body]
    boxes = [row for row in rows if row]
    if not boxes:
        raise InputError(f"{path} holds no boxes")
    if frames is not None and len(boxes) != frames:
        to_last_box = max(count for count, row in enumerate(rows, 1) if row)
        if frames not in (to_last_box, len(rows)):
            raise InputError(
                f"{path} has {len(boxes)} rows of boxes, but there are {frames} frames"
            )
        boxes = [row or _NO_TARGET for row in rows[:frames]]
    return _mark_absent(np.array(boxes))


def format_boxes(boxes: Boxes) -> bytes:
    """Comma-separated rows, as other toolkits read them."""
    return "".join("{:.3f},{:.3f},{:.3f},{:.3f}\n".format(*row) for row in boxes.tolist()).encode()


def _mark_absent(boxes: Boxes) -> Boxes:
    boxes[~((boxes[:, 2] > 0) & (boxes[:, 3] > 0) & np.isfinite(boxes).all(1))] = np.nan
    return boxes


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


class Columns:
    """Turns rows into boxes, by the names in the header if it has ones that we know."""

    def __init__(self, header: str) -> None:
        self._header = header = re.sub(r"\([^()]*\)|^\s*#", "", header.lower())  # units, comment
        names = [re.sub(r"^b?box|^bb|[^a-z0-9]", "", cell) for cell in split_like(header, header)]
        self.count, self._form = len(names), ""
        for form, wanted in _FORMS.items():
            found = [[i for i, n in enumerate(names) if re.fullmatch(want, n)] for want in wanted]
            if all(found) and "x3" not in names:  # with a third point it is a polygon
                self._form, self._indices = form, [indices[0] for indices in found]
                break

    @property
    def known(self) -> bool:
        return bool(self._form)

    def pick(self, cells: list[str], place: str) -> list[float]:
        """The box in a row that has the header's columns."""
        chosen = [cells[index] for index in self._indices]
        a, b, c, d = to_numbers(chosen, place, comma_separated=separator_of(self._header) == ",")
        if self._form == "centre":
            return list(Box.around(a, b, c, d))
        return [a, b, c - a, d - b] if self._form == "corners" else [a, b, c, d]

    def box(self, line: str, place: str) -> list[float]:
        cells = split_like(self._header, line) if self._form else []
        if len(cells) != self.count or not self._form:
            cells = split_cells(line)
        if cells == ["0"] or [cell.lower() for cell in cells] == ["nan"]:
            return _NO_TARGET
        if self._form:
            if len(cells) != self.count:
                raise InputError(f"{place} has {len(cells)} values; the header has {self.count}")
            return self.pick(cells, place)
        row = to_numbers(cells, place)
        if len(row) == 4:
            return row
        if len(row) >= 8 and len(row) % 2 == 0:
            return list(Box.bounding(row))
        raise InputError(
            f"{place} has {len(row)} values, not x, y, width and height or a polygon;"
            " name any further columns in a header"
        )
