"""YOLO: a text file for each image, with boxes as shares of its size."""

import json
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.formats.classes import by_name, read_class_file, without_gaps
from keepsight.formats.imported import Imported, Mark, rounded, targets_of
from keepsight.formats.labels import Contents, LabelledTarget, Labels, decimal
from keepsight.formats.source import Source, label_files
from keepsight.formats.tables import read_lines, split_numbers, to_numbers

_CLASS_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.txt")
_LABEL_FOLDER = re.compile(r"labels|obj_\w+_data")
_NOT_LABELS = re.compile(r"(classes|train|val|valid|validation|test|default|readme.*)\.txt", re.I)
_ROW = re.compile(
    r"\s*[0-9]+(\.0*)?(\s+-?[01]([.,][0-9]*)?(e-[0-9]+)?|\s+[0-9.]+e-[0-9]+){4}(\s.*)?"
)


def decode(source: Source) -> Imported | None:
    """From a set, its `data.yaml`, a folder of label files, or one of them."""
    root, described = source.path, source.path.suffix.lower() in (".yaml", ".yml", ".names")
    listed = label_files(root.parent) if described else source.files
    files = [f for f in listed if f.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(f.name)]
    first = next((line for file in files for line in read_lines(file) if line.strip()), "")
    if not _ROW.fullmatch(first):
        return None
    sets = [p.parent for p in (root, *root.parents[:3]) if _LABEL_FOLDER.fullmatch(p.name)]
    above = (folder / name for folder in sets for name in _CLASS_FILES)
    lists = chain([root] * described, (f for f in listed if f.name in _CLASS_FILES), above)
    class_file = next(filter(Path.is_file, lists), None)
    classes = read_class_file(class_file) if class_file else source.class_numbers
    names = {number: name for name, number in classes.items()}
    paths = {os.fspath(file): file for file in files}
    frames = source.frames_of(paths)
    marks = [m for path, frame in frames.items() for m in _marks(paths[path], frame, names, source)]
    return Imported(targets_of(marks, source.left_out), by_name((c, n) for n, c in names.items()))


def _marks(file: Path, frame: int, names: dict[int, str], source: Source) -> Iterator[Mark]:
    """A box may be followed by a confidence, by a track id, or by both in that order."""
    width, height = source.need_size()
    for number, line in enumerate(read_lines(file), 1):
        if not (cells := line.split()) or line.startswith("#"):
            continue
        try:
            values = list(map(float, cells))
        except ValueError:
            values = to_numbers(cells := split_numbers(line), f"{file}, line {number}")
        has_id = len(cells) in (6, 7) and cells[-1].isdecimal()
        if len(cells) > 6 + has_id:
            source.left_out["polygons and points"] += 1
            continue
        if len(cells) < 5 or not values[0].is_integer() or max(values[1:5]) > 2:
            raise InputError(f"{file}, line {number}: expected a class and four values from 0 to 1")
        kind, x, y, w, h = values[:5]
        box = rounded((x - w / 2) * width, (y - h / 2) * height, w * width, h * height, 100)
        category = names.get(int(kind)) or names.setdefault(int(kind), str(int(kind)))
        yield Mark(frame, int(cells[-1]) if has_id else None, category, box)


def encode(labels: Labels) -> Contents:
    frames, width, height = labels.complete_frames(), labels.video.width, labels.video.height
    classes = without_gaps(labels.class_numbers)
    # A JSON string is also a quoted YAML string.
    names = "".join(
        f"  {n}: {json.dumps(name, ensure_ascii=False)}\n" for name, n in classes.items()
    )
    description = "data.yaml", [f"train: images/train\nval: images/train\nnames:\n{names}"]

    def line(target: LabelledTarget, box: Box) -> str:
        (x, y), number = box.centre, classes[target.category]
        values = number, x / width, y / height, box.width / width, box.height / height
        return " ".join(decimal(value, 6) for value in values) + "\n"

    stems = {frame: labels.video.picture(frame).rpartition(".")[0] for frame in frames}
    if len(set(stems.values())) < len(stems):
        raise InputError("two pictures differ only in their suffix, so would share a label file")
    files = (
        (f"labels/train/{stems[frame]}.txt", [line(*each) for each in boxes])
        for frame, boxes in frames.items()
    )
    return labels.detector_set(chain([description], files), frames)
