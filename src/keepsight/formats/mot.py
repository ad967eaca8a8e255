"""MOTChallenge, in which frames, ids and pixels count from 1."""

from typing import NamedTuple

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats.labels import Contents, Labels, decimal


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


def encode(labels: Labels) -> Contents:
    """The same boxes twice: as a tracker's result, and as ground truth, which has classes."""
    result, truth, video = [], [], labels.video
    classes = {name: number for number, name in enumerate(labels.categories, 1)}
    for frame, rows in labels.frames.items():
        for row in rows:
            if frame in (target := labels.targets[row.target]).visible:
                x, y, width, height = row.estimate.box
                start = ",".join(
                    map(decimal, (frame + 1, target.number, x + 1, y + 1, width, height))
                )
                visible = int(row.estimate.status == Status.TRACKING)
                result.append(f"{start},{decimal(row.estimate.confidence)},-1,-1,-1\n")
                truth.append(f"{start},1,{classes[target.category]},{visible}\n")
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
