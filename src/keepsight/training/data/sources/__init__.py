"""Readers of labelled pictures and videos."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from keepsight.errors import InputError
from keepsight.training.data.sources import clips, masks, stills
from keepsight.training.data.sources.labels import Labelled

_Find = Callable[[Path, list[Path]], list[Any]]
_Read = Callable[[list[Path], list[Any]], Iterator[Labelled]]

# A folder with labels in several formats is read in the first of them.
_FORMATS: tuple[tuple[_Find, _Read], ...] = (
    (clips.find_mot, clips.read_mot),
    (stills.find_coco, stills.read_coco),
    (stills.find_voc, stills.read_voc),
    (clips.find_clips, clips.read_clips),
    (masks.find, masks.read),
    (stills.find_yolo, stills.read_yolo),
)


def read_source(root: Path, files: list[Path]) -> Iterator[Labelled]:
    """The labelled pictures among `files`, which are the files below `root`."""
    for find, read in _FORMATS:
        if label_files := find(root, files):
            return read(files, label_files)
    raise InputError(f"found no box files, masks, or MOT, COCO, VOC or YOLO labels in {root}")
