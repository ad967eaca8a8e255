"""A track CSV as truth or as a result: one target's box for each frame."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats.box_file import Boxes
from keepsight.formats.track_file import Row, is_track_file, read_track
from keepsight.video.pictures import natural_key


def track_targets(path: Path) -> list[str]:
    """The names in a track CSV, and none for any other file."""
    return sorted(_by_target(path), key=natural_key) if is_track_file(path) else []


def track_boxes(path: Path, target: str, frames: int | None, *, sure_only: bool = False) -> Boxes:
    """NaN where there is no row or box and, with `sure_only`, where the box is only a guess."""
    rows = _by_target(path)[target]
    if frames is not None and rows[-1].frame >= frames:
        raise InputError(
            f"{path} has a row for frame {rows[-1].frame}, but there are {frames} frames"
        )
    boxes = np.full((frames or rows[-1].frame + 1, 4), np.nan)
    for row in rows:
        if row.estimate.status == Status.TRACKING or not sure_only:
            boxes[row.frame] = row.estimate.box
    return boxes


def _by_target(path: Path) -> dict[str, list[Row]]:
    stat = path.stat()
    return _read(path.resolve(), stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=2)  # a file is read for each of its targets in turn
def _read(path: Path, *stamp: int) -> dict[str, list[Row]]:
    targets: dict[str, list[Row]] = {}
    for row in read_track(path):
        targets.setdefault(row.target, []).append(row)
    return targets
