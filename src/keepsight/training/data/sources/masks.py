"""Stills and videos whose objects are marked by mask pictures."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.training.data.sources.labels import Label, Labelled, PictureIndex
from keepsight.video.pictures import is_picture, open_picture, read_picture

_MASK_FOLDER = re.compile(r"mask|annotation|segmentation|ground.?truth|^gt$|^labels?$", re.I)
_MASK_SUFFIX = re.compile(r"[_.-](mask|gt|seg)$", re.I)
_SPLIT = re.compile(r"(train|val|test)(ing|id|idation|val)?[0-9]*", re.I)


def find(root: Path, files: list[Path]) -> list[Path]:
    """The pictures that their own name, or a folder's below `root`, calls masks."""
    return [
        path
        for path in filter(is_picture, files)
        if _MASK_SUFFIX.search(path.stem)
        or any(map(_MASK_FOLDER.search, path.relative_to(root).parent.parts))
    ]


def read(files: list[Path], masks: list[Path]) -> Iterator[Labelled]:
    pictures = PictureIndex(set(files).difference(masks))
    video = _are_videos(masks)
    for folder, group in groupby(masks, key=lambda path: path.parent):
        for path in group:
            stem = _MASK_SUFFIX.sub("", path.stem)
            picture = read_picture(pictures.find(stem, path))
            objects = _object_numbers(path, split=not video)
            if objects.shape != picture.shape[:2]:
                raise InputError(f"the mask {path} is not the size of its picture")
            # Data sets often name a still by its class and a number.
            name, kind = (folder, folder.name) if video else (path, stem.rstrip("0123456789"))
            frame = int(stem) if video else 0
            labels = [
                Label(f"{name}#{number}", kind, _box(*span), objects == number, frame)
                for number, span in enumerate(ndimage.find_objects(objects), 1)
                if span and min(_box(*span)[2:]) > 3
            ]
            yield picture, labels


def _are_videos(masks: list[Path]) -> bool:
    """Masks of videos are numbered, in folders that are named for the videos."""
    folders = {path.parent.name for path in masks}
    named = any(not (_MASK_FOLDER.search(name) or _SPLIT.fullmatch(name)) for name in folders)
    return named and all(path.stem.isdigit() for path in masks)


def _object_numbers(path: Path, *, split: bool) -> NDArray[np.uint8]:
    """0 for the background, and a number from 1 for each object."""
    mask = open_picture(path)
    if mask.mode == "P":
        numbers = np.asarray(mask)
        if (numbers[numbers != 255]).any():
            return np.where(numbers == 255, 0, numbers).astype(np.uint8)  # 255 is VOC's "void"
    values = np.asarray(mask if mask.mode.startswith("I") else mask.convert("L"))
    if values.max() < 128:
        return values.astype(np.uint8)
    foreground = values >= 128
    return ndimage.label(foreground)[0] if split else foreground.astype(np.uint8)


def _box(rows: slice, columns: slice) -> Box:
    return Box(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
