"""OTB: a box file for each target, with a row for each frame."""

import re
from pathlib import Path

import numpy as np

from keepsight.core.box import Box
from keepsight.formats.box_file import SUFFIXES, holds_boxes, read_box_file
from keepsight.formats.imported import Imported, ImportedTarget, add_absences
from keepsight.formats.labels import Contents, Labels, decimal
from keepsight.formats.source import Source
from keepsight.formats.track_file import DEFAULT_CATEGORY

_TRUTH = re.compile(r"groundtruth(?:_rect)?(?:\.([0-9]{1,9}))?\.txt", re.I)


def decode(source: Source) -> Imported | None:
    """From a sequence's folder, or from any box file."""
    files = [] if source.ending(".json", ".xml", ".yaml") == [source.path] else source.files
    if source.path.is_dir():
        files = [file for file in files if _TRUTH.fullmatch(file.name) and file.stat().st_size]
        source.only({file.parent for file in files} or [source.path])
        if not files and (others := list(filter(holds_boxes, source.ending(*SUFFIXES)))):
            files = [source.only(others)]
    targets = [target for file in files for target in _targets(file, source)]
    add_absences(targets)
    return Imported(targets) if targets else None


def _targets(path: Path, source: Source) -> list[ImportedTarget]:
    file, targets = read_box_file(path), []
    for name, (rows, _) in file.targets.items():
        # One row with no frame number is a first box, as in a benchmark's test split.
        boxes, _, status = file.track(source.length if file.numbered or len(rows) > 1 else 1, name)
        if not file.numbered and len(rows) > 1:
            source.check_length(len(boxes))
        frames = np.flatnonzero(status != "" if file.numbered else np.ones(len(boxes)))
        given = dict(zip(frames.tolist(), map(Box._make, boxes[frames].tolist()), strict=True))
        category = file.classes.get(name, DEFAULT_CATEGORY)
        targets.append(target := ImportedTarget(name, category, None, given))
        if found := _TRUTH.fullmatch(path.name):
            target.id = int(found[1]) if found[1] else None
            # An export numbers its files in the order of its list, and not by id.
            for place, each in enumerate(source.listed_targets(path.parent).values(), 1):
                if place == int(found[1] or 1):
                    target.id, target.name, target.category = (
                        each["id"],
                        each["name"],
                        each["class"],
                    )
    return targets


def encode(labels: Labels) -> Contents:
    # Rows have no numbers: they go with the saved pictures, or else with the video's frames.
    frames = list(labels.frames) if labels.images else range(labels.video.length)
    files = [labels.target_list()]
    for place, target in enumerate(labels.targets.values(), 1):
        boxes = (
            target.visible[n].estimate.box if n in target.visible else (0,) * 4 for n in frames
        )
        number = f".{place}" if len(labels.targets) > 1 else ""
        rows = [",".join(map(decimal, box)) + "\n" for box in boxes]
        files.append((f"groundtruth_rect{number}.txt", rows))
    digits = max(4, len(str(len(labels.frames))))
    return Contents(
        files, {n: f"img/{row:0{digits}}.jpg" for row, n in enumerate(labels.frames, 1)}
    )
