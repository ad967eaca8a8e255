"""`read_labels`: targets from another tool's labels, a track CSV or the page's labels file."""

import os
import sys
from collections import Counter
from pathlib import Path

from keepsight.errors import InputError
from keepsight.files import begins_with
from keepsight.formats.classes import ClassNumbers, as_numbers
from keepsight.formats.imported import Imported
from keepsight.formats.labels import VideoInfo
from keepsight.formats.reading import decode
from keepsight.formats.source import Source, unpacked
from keepsight.formats.track_file import Row, in_order
from keepsight.jobs.targets import Target, checked_targets
from keepsight.video.opening import read_video
from keepsight.video.video import Video


class TargetList(list[Target]):
    """Targets, and what else their file said that `export` or the page can use."""

    rows: list[Row]  # those that were tracked, if the file is a track CSV or a labels file
    ids: dict[str, int]  # by target
    class_numbers: dict[str, int]  # from 0


def read_labels(
    path: str | os.PathLike[str],
    *,
    video: Video | str | os.PathLike[str] | None = None,
    class_numbers: ClassNumbers | None = None,
) -> TargetList:
    """The targets in a file of labels. What is not carried over is counted on standard error.

    Args:
        path: a file, folder or zip archive in a format that docs/formats.md lists.
        video: the footage that was labelled. YOLO, Label Studio and labels files need it.
        class_numbers: the classes in order, or their numbers from 0, in place of the file's.

    Raises:
        InputError: when the labels cannot be read, or are for another size or length of video.
    """
    video = video if video is None or isinstance(video, Video) else read_video(video)
    found, left_out = read_source(Path(path), video, None, as_numbers(class_numbers or ()))
    width, height = video.outline().size if video and not video.live else (1e9, 1e9)
    targets = []
    for each in found.targets:
        # No tracker can start from these, and no export would show them.
        unseen = [
            frame
            for frame, (x, y, w, h) in each.boxes.items()
            if not (w >= 1 and h >= 1 and -w < x < width and -h < y < height)
        ]
        left_out["boxes outside the picture or under a pixel"] += len(unseen)
        for frame in unseen:
            del each.boxes[frame]
            each.absent.append(range(frame, frame + 1))
        if each.boxes:
            targets.append(
                Target(each.name, each.boxes, absent=each.absent, category=each.category)
            )
    left_out["targets with no box"] += len(found.targets) - len(targets)
    if not targets:
        raise InputError(f"{path} holds no given box that a target could start from")
    result, names = TargetList(checked_targets(targets)), {target.name for target in targets}
    result.rows = [row for row in found.rows if not row.given and row.target in names]
    result.ids, result.class_numbers = found.ids, dict(found.class_numbers)
    report_left_out(Path(path), left_out)
    return result


def read_source(
    path: Path, video: Video | None, size: tuple[int, int] | None, class_numbers: dict[str, int]
) -> tuple[Imported, Counter[str]]:
    """The labels as the file has them, and a count of each kind of thing that is left out."""
    video = None if video and video.live else video
    if not path.exists():
        raise InputError(f"there is no file or folder of labels at {path}")
    if path.is_file() and begins_with(b"SQLite format 3\0")(path):
        found, left_out = _from_labels_file(path, video), Counter[str]()
    else:
        with unpacked(path) as files:
            info = VideoInfo.of_video(video) if video else None
            source = Source(files, info, size, class_numbers)
            found, left_out = decode(source), source.left_out
    found.class_numbers = class_numbers or found.class_numbers
    return found, left_out


def report_left_out(path: Path, left_out: Counter[str]) -> None:
    if counts := ", ".join(f"{kind} ({count:,})" for kind, count in left_out.items() if count):
        print(f"keepsight: not carried over from {path}: {counts}", file=sys.stderr)


def _from_labels_file(path: Path, video: Video | None) -> Imported:
    from keepsight.jobs.labels_file import read_saved

    if not video:
        raise InputError(f"{path} is a labels file, which can be read only with its video")
    targets, rows, class_numbers = read_saved(path, video)
    if not rows:
        raise InputError(f"{path} holds no targets")
    found, counts = Imported.of_track(in_order(rows)), Counter(row.target for row in rows)
    found.keyframed = {name for name, count in counts.items() if count < video.length()}
    found.class_numbers, ids = class_numbers, {t.name: t.export_id for t in targets.values()}
    for target in found.targets:
        target.id = ids[target.name]
    return found
