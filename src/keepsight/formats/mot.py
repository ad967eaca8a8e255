"""MOTChallenge, in which frames, ids and pixels count from 1."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats.classes import as_numbers, by_name, completed, read_class_file, without_gaps
from keepsight.formats.columns import box_form
from keepsight.formats.imported import Imported, Mark, rounded, targets_of
from keepsight.formats.labels import Contents, Labels, decimal
from keepsight.formats.source import Source
from keepsight.formats.tables import Table, read_lines, read_text
from keepsight.formats.track_file import DEFAULT_CATEGORY

_NAMES = (  # MOTChallenge's own classes, in the order that its tools expect
    "pedestrian,person on vehicle,car,bicycle,motorbike,non motorized vehicle,static person,"
    "distractor,occluder,occluder on the ground,occluder full,reflection,crowd"
)
_CLASSES = as_numbers(_NAMES.split(","))
_FACT = re.compile(r"^\s*(\w+)\s*=\s*([0-9]{1,9})\s*$", re.M)  # in seqinfo.ini


class MotRow(NamedTuple):
    frame: float  # from 1
    target: float
    box: Box  # from 0
    visibility: float  # from 0 to 1, and 0 for a row that the truth says to ignore


def parse_row(values: list[float], place: str) -> MotRow:
    """Truth has `frame, id, left, top, width, height, used, class, visibility`."""
    if len(values) < 6:
        raise InputError(f"{place}: a MOTChallenge row has 6 numbers or more")
    frame, target, left, top, width, height, *rest = values
    visibility = rest[2] if len(rest) == 3 and rest[2] >= 0 else 1
    box = Box(left - 1, top - 1, width, height)
    return MotRow(frame, target, box, 0 if rest[:1] == [0] else visibility)


def is_header(names: list[str]) -> bool:
    """Whether these are the names that MOTChallenge gives its columns. Its files have no header."""
    return names[:3] == ["frame", "id", "bbleft"] and len(names) > 6


def are_rows(rows: list[list[float]]) -> bool:
    """Whether most of these rows are MOTChallenge's, and not polygons or boxes with a score."""

    def fits(row: list[float]) -> bool:
        if not (7 <= len(row) <= 10 and row[0].is_integer() and row[1].is_integer() and row[5] > 1):
            return False
        return row[-1] == -1 or row[6] <= 1

    # A polygon at the picture's left edge fits too, but its first point repeats or has an x of 0.
    if len(rows[0] if rows else []) == 8:
        distinct = len({(row[0], row[1]) for row in rows if len(row) == 8 and row[0] > 0})
        return distinct == len(rows) and all(map(fits, rows))
    return 2 * sum(map(fits, rows)) > len(rows)


def decode(source: Source) -> Imported | None:
    """From a sequence's folder, in which the truth comes first, or from one file of rows."""
    files = source.ending("gt.txt") or source.ending(".txt", ".csv", ".tsv")
    if not (files := list(filter(_begins_with_rows, files))):
        return None
    file = source.only(files).absolute()
    folder = file.parent.parent if file.parent.name in ("gt", "det") else file.parent
    if (description := folder / "seqinfo.ini").is_file():
        facts = {key.lower(): int(value) for key, value in _FACT.findall(read_text(description))}
        source.check_size(facts.get("imwidth", 0), facts.get("imheight", 0))
        if facts.get("seqlength"):
            source.check_length(facts["seqlength"])
    class_file = folder / "gt/labels.txt"
    class_file = class_file if class_file.is_file() else file.with_name("labels.txt")
    classes = read_class_file(class_file) if class_file.is_file() else source.class_numbers
    names = {number: name for name, number in (classes or _CLASSES).items()}
    marks = list(_marks(source.only(files), names, source))
    targets, listed = targets_of(marks, source.left_out), source.listed_targets(folder)
    for target in targets:
        if each := listed.get(target.id or 0):
            target.name, target.category = each["name"], each["class"]
    numbered = classes or any(mark.category != DEFAULT_CATEGORY for mark in marks)
    return Imported(targets, by_name((name, n) for n, name in names.items() if numbered))


def _begins_with_rows(file: Path) -> bool:
    with suppress(InputError):  # a faulty file is left to the reader of box files
        table = Table(file, lambda n: box_form(n) and not is_header(n), read_lines(file)[:200])
        rows = [table.numbers(cells, place) for place, cells in table.rows()]
        return not table.names and are_rows(rows)
    return False


def _marks(file: Path, names: dict[int, str], source: Source) -> Iterator[Mark]:
    lines = read_lines(file)
    try:  # most files are plain, and NumPy reads those many times faster
        rows = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2).tolist()
    except ValueError:
        table = Table(file, lines=lines)
        rows = [table.numbers(cells, place) for place, cells in table.rows()]
    for index, values in enumerate(rows, 1):
        frame, number, box, visibility = parse_row(values, place := f"{file}, row {index}")
        if not (frame >= 1 and frame.is_integer() and number.is_integer()):
            raise InputError(f"{place}: frames and ids are whole numbers, and frames count from 1")
        if visibility < 1:
            source.left_out["visibilities and flags to ignore a box"] += 1
        category = DEFAULT_CATEGORY
        if len(values) in (8, 9) and (kind := values[7]) >= 1:  # a result has 10, and no class
            category = names.get(int(kind) - 1) or names.setdefault(int(kind) - 1, f"{kind:g}")
        yield Mark(int(frame) - 1, None if number < 0 else int(number), category, rounded(*box))


def encode(labels: Labels) -> Contents:
    """The same boxes twice: as a tracker's result, and as ground truth, which has classes."""
    result, truth, video = [], [], labels.video
    classes = labels.class_numbers
    if not labels.given_numbers and classes.keys() & _CLASSES.keys():
        classes = completed(_CLASSES, classes)
    classes, spare = without_gaps(classes), 1 + max(t.number for t in labels.targets.values())
    for name, target in labels.targets.items():  # readers take an id of 0 for none
        labels.targets[name] = target._replace(number=target.number or spare)
    for frame, rows in labels.frames.items():
        for row in rows:
            if frame in (target := labels.targets[row.target]).visible:
                x, y, width, height = row.estimate.box
                start = ",".join(
                    map(decimal, (frame + 1, target.number, x + 1, y + 1, width, height))
                )
                visible = int(row.estimate.status == Status.TRACKING)
                result.append(f"{start},{decimal(row.estimate.confidence)},-1,-1,-1\n")
                truth.append(f"{start},1,{classes[target.category] + 1},{visible}\n")
    facts = (
        f"[Sequence]\nname={video.stem}\nimDir=img1\nframeRate={round(video.rate)}\n"
        f"seqLength={video.length}\nimWidth={video.width}\nimHeight={video.height}\n"
        "imExt=.jpg\n"
    )
    files = [
        ("track.txt", result),
        ("gt/gt.txt", truth),
        ("gt/labels.txt", [f"{name}\n" for name in classes]),
        ("seqinfo.ini", [facts]),
        labels.target_list(),
    ]
    return Contents(files, {frame: f"img1/{frame + 1:06}.jpg" for frame in labels.frames})
