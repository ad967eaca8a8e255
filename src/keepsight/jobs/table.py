"""A batch's table: a row for each box, with the video that it is in. See docs/batches.md."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.files import normalised
from keepsight.formats.box_file import Columns
from keepsight.formats.tables import (
    MOST_TITLE_LINES,
    read_lines,
    records,
    split_cells,
    split_like,
    to_numbers,
)
from keepsight.formats.track_file import check_name, parse_frame
from keepsight.jobs.targets import Target, by_target

_TITLES = {
    "video": "(video|clip|file)(file|name|path)?|path",
    "target": "(target|object)(name|id)?|name",
    "frame": "(start|first)?frame(number|no|index|id)?",
    "box": "b?box",
}


def read_batch_table(path: Path) -> dict[Path, list[Target]]:
    """Each video's targets. A video's path is taken from the table's folder."""
    lines = read_lines(path)
    start, places, columns = _find_header(path, lines)
    marks: dict[Path, list[tuple[str, int, Box]]] = defaultdict(list)
    for place, cells in records(path, lines, start):
        if any(cells[columns.count :]):
            raise InputError(f"{place} has {len(cells)} values; the header has {columns.count}")
        cells += [""] * (columns.count - len(cells))
        row = {title: cells[index] for title, index in places.items()}
        if not row["video"] or "\0" in row["video"]:
            raise InputError(f"{place} names no video")
        if columns.known:
            numbers = columns.pick(cells, place)
        else:
            numbers = to_numbers(split_cells(row["box"]), place)
        if len(numbers) != 4 or not all(abs(number) < 1e9 for number in numbers):
            raise InputError(f"{place}: a box needs x, y, width and height")
        name = row.get("target", "") and check_name(row["target"], f"target's name ({place})")
        frame = parse_frame(row.get("frame") or "0", place)
        marks[normalised(path.parent / row["video"])].append((name, frame, Box(*numbers)))
    if not marks:
        raise InputError(f"{path} holds no rows")
    return {video: _targets(path, video, rows) for video, rows in marks.items()}


def _find_header(path: Path, lines: list[str]) -> tuple[int, dict[str, int], Columns]:
    for index, line in enumerate(islice(lines, MOST_TITLE_LINES)):
        names = [re.sub(r"\(.*\)|[\W_]", "", cell).lower() for cell in split_like(line, line)]
        found = {
            title: [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]
            for title, pattern in _TITLES.items()
        }
        if found["video"] and ((columns := Columns(line)).known or found["box"]):
            if twice := [title for title, places in found.items() if len(places) > 1]:
                raise InputError(f"{path} has two columns that could give the {twice[0]}")
            return index, {title: places[0] for title, places in found.items() if places}, columns
    raise InputError(f"{path} needs a header with the columns video, x, y, width and height")


def _targets(path: Path, video: Path, marks: list[tuple[str, int, Box]]) -> list[Target]:
    try:
        return [Target(name, boxes) for name, boxes in by_target(marks).items()]
    except InputError as error:
        raise InputError(f"{path}, {video.name}: {error}") from error
