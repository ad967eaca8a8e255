"""Videos and folders of frames with box files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.media.pictures import list_pictures, read_picture
from keepsight.media.tables import read_numbers
from keepsight.training.sources.labels import Label, Labelled

_LEAST_VISIBLE = 0.6


def find_sequences(root: Path, files: list[Path]) -> list[Path]:
    return [p for p in files if p.name == "groundtruth.txt"]


def read_sequences(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    for path in label_files:
        for p, (_, row) in zip(list_pictures(path.parent), read_numbers(path)):
            yield read_picture(p), [Label(str(path), path.parent.parent.name, Box(*row))]


def find_mot(root: Path, files: list[Path]) -> list[Path]:
    return [path for path in files if path.parts[-2:] == ("gt", "gt.txt")]


def read_mot(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    """MOTChallenge: `frame, id, left, top, width, height, used, class, visibility`, from 1."""
    for path in label_files:
        labels = defaultdict(list)
        for line, row in read_numbers(path):
            if 0 < len(row) < 6:
                raise InputError(f"{path}, line {line}: a MOTChallenge row has 6 numbers or more")
            ignored = row[6:7] == [0] or (len(row) == 9 and 0 <= row[8] < _LEAST_VISIBLE)
            if row and not ignored:
                box = Box(row[2] - 1, row[3] - 1, row[4], row[5])
                labels[row[0]].append(Label(f"{path}#{row[1]}", str(path), box))
        for number, picture in enumerate(list_pictures(path.parents[1] / "img1"), 1):
            if number in labels:
                yield read_picture(picture), labels[number]
