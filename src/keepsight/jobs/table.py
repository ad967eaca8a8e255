"""A batch's table: a row for each box, with the video that it is in. See docs/batches.md."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.files import normalised
from keepsight.formats.columns import FRAME, KEYFRAME, BoxColumns, box_form
from keepsight.formats.tables import Table, split_numbers
from keepsight.formats.track_file import check_name, parse_frame
from keepsight.jobs.targets import Target, by_target

_VIDEO, _BOX = "(video|clip|file)(file|name|path)?|path", "b?box"
_ROLES = {
    "video": [_VIDEO],
    "target": ["(target|object)(name|id)?|name"],
    "frame": [*FRAME, KEYFRAME],
}


def read_batch_table(path: Path) -> dict[Path, list[Target]]:
    """Each video's targets. A video's path is taken from the table's folder.

    Columns that are not used are named on standard error, as one may be misspelt.
    """
    if not (table := Table(path, _is_header)).names:
        raise InputError(f"{path} needs a header with the columns video, x, y, width and height")
    sides = BoxColumns(table) if box_form(table.names) else None
    roles = _ROLES if sides else _ROLES | {"box": [_BOX]}
    found = {role: table.column(role, *patterns) for role, patterns in roles.items()}
    columns = {role: index for role, index in found.items() if index is not None}
    marks: dict[Path, list[tuple[str, int, Box]]] = defaultdict(list)
    for place, cells in table.rows():
        cells = table.fit(cells, place)
        row = {role: cells[index] for role, index in columns.items()}
        if not row["video"] or "\0" in row["video"]:
            raise InputError(f"{place} names no video")
        box = sides.box(cells, place) if sides else table.numbers(split_numbers(row["box"]), place)
        if len(box) != 4 or not all(abs(number) < 1e9 for number in box):
            raise InputError(f"{place}: a box needs x, y, width and height")
        name = row.get("target", "") and check_name(row["target"], f"target's name ({place})")
        frame = parse_frame(row.get("frame") or "0", place)
        marks[normalised(path.parent / row["video"])].append((name, frame, Box(*box)))
    if not marks:
        raise InputError(f"{path} holds no rows")
    targets = {video: _targets(path, video, rows) for video, rows in marks.items()}
    used = {*columns.values(), *(sides.indices if sides else ())}
    if unused := [repr(title) for n, title in enumerate(table.titles) if title and n not in used]:
        print(f"keepsight: unused columns in {path}: {', '.join(unused)}", file=sys.stderr)
    return targets


def _is_header(names: list[str]) -> bool:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in names)

    return has(_VIDEO) and bool(box_form(names) or has(_BOX))


def _targets(path: Path, video: Path, marks: list[tuple[str, int, Box]]) -> list[Target]:
    try:
        return [Target(name, boxes) for name, boxes in by_target(marks).items()]
    except InputError as error:
        raise InputError(f"{path}, {video.name}: {error}") from error
