"""A batch's table: a row for each box, with the video that it is in. See docs/batches.md."""

import os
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
from keepsight.jobs.importing import read_labels
from keepsight.jobs.targets import Target, with_boxes
from keepsight.video.opening import read_video

_VIDEO, _BOX = "(video|clip|file)(file|name|path)?|path", "b?box"
_LABELS = "(labels|boxes|annotations)(file|path)?|(label|annotation)(file|path)"
_ROLES = {
    "video": [_VIDEO],
    "target": ["(target|object)(name|id)?|name"],
    "frame": [*FRAME, KEYFRAME],
    "labels": [_LABELS],
}


def read_batch_table(path: Path) -> dict[Path, list[Target]]:
    """Each video's targets. A video's path is taken from the table's folder.

    Columns that are not used are named on standard error, as one may be misspelt.
    """
    if not (table := Table(path, _is_header)).names:
        raise InputError(
            f"{path} needs a header with the columns video, x, y, width and height,"
            " or video and labels"
        )
    sides = BoxColumns(table) if box_form(table.names) else None
    roles = _ROLES if sides else _ROLES | {"box": [_BOX]}
    found = {role: table.column(role, *patterns) for role, patterns in roles.items()}
    columns = {role: index for role, index in found.items() if index is not None}
    marks: dict[Path, list[tuple[str, int, Box]]] = defaultdict(list)
    files: dict[Path, Path] = {}
    for place, cells in table.rows():
        cells = table.fit(cells, place)
        row = {role: cells[index] for role, index in columns.items()}
        if not row["video"] or "\0" in row["video"]:
            raise InputError(f"{place} names no video")
        video = normalised(path.parent / row["video"])
        numbers = [cells[n] for n in sides.indices] if sides else split_numbers(row.get("box", ""))
        # Beside a box, a column of this name may hold a class or a note.
        file = path.parent / row.get("labels", "").replace("\0", "")
        if row.get("labels") and (not any(numbers) or os.path.lexists(file)):
            if files.setdefault(video, file) != file:
                raise InputError(f"{place} names a second file of labels for {video.name}")
            marks.setdefault(video, [])
            if not any(numbers):
                continue
        box = sides.box(cells, place) if sides else table.numbers(numbers, place)
        if len(box) != 4 or not all(abs(number) < 1e9 for number in box):
            raise InputError(f"{place}: a box needs x, y, width and height")
        name = row.get("target", "") and check_name(row["target"], f"target's name ({place})")
        frame = parse_frame(row.get("frame") or "0", place)
        marks[video].append((name, frame, Box(*box)))
    if not marks:
        raise InputError(f"{path} holds no rows")
    targets = {
        video: _targets(path, video, rows, files.get(video)) for video, rows in marks.items()
    }
    used = {
        *(n for role, n in columns.items() if files or role != "labels"),
        *(sides.indices if sides else ()),
    }
    if unused := [repr(title) for n, title in enumerate(table.titles) if title and n not in used]:
        print(f"keepsight: unused columns in {path}: {', '.join(unused)}", file=sys.stderr)
    return targets


def _is_header(names: list[str]) -> bool:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in names)

    return has(_VIDEO) and bool(box_form(names) or has(_BOX) or has(_LABELS))


def _targets(
    path: Path, video: Path, marks: list[tuple[str, int, Box]], labels: Path | None
) -> list[Target]:
    try:
        if footage := labels and read_video(video):
            footage.outline()
    except InputError, OSError:
        return []  # the batch reports a bad video in its turn, and goes on
    try:
        return with_boxes(read_labels(labels, video=footage) if labels else (), marks)
    except InputError as error:
        raise InputError(f"{path}, {video.name}: {error}") from error
