"""What every reader of training data yields."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.video.pictures import is_picture, natural_key


@dataclass(frozen=True)
class Label:
    """One object in one picture.

    Labels with the same `track` show the same object; those of the same `kind` look alike.
    """

    track: str
    kind: str
    box: Box
    mask: NDArray[np.bool_] | None = None
    frame: int = 0  # the picture's number in its video


Labelled = tuple[NDArray[np.uint8], list[Label]]
"""An RGB picture and its objects."""


def files_under(root: Path) -> list[Path]:
    """Every file below a folder, hidden ones aside, in natural order."""
    found = []
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: natural_key(path.as_posix()))


def polygon_mask(polygons: Iterable[Sequence[float]], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The pixels inside any of these polygons, each a flat list of x and y."""
    canvas = Image.new("1", (shape[1], shape[0]))
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(list(polygon), fill=1)
    return np.asarray(canvas)


class PictureIndex:
    """Finds the picture that a label file describes."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in filter(is_picture, files):
            self._by_stem[path.stem.casefold()].append(path)

    def __contains__(self, stem: str) -> bool:
        return stem.casefold() in self._by_stem

    def find(self, stem: str, label: Path) -> Path:
        """The picture of this name. Of several, the one that shares most folders with `label`."""
        if stem not in self:
            raise InputError(f"{label} labels a picture named {stem!r}, but there is none")
        folders = Counter(label.parent.parts)
        shared = {
            path: ((folders & Counter(path.parent.parts)).total(), path.parent.name in label.stem)
            for path in self._by_stem[stem.casefold()]
        }
        most = max(shared.values())
        best, *others = (path for path, count in shared.items() if count == most)
        if others:
            raise InputError(f"{label} could label either {best} or {others[0]}")
        return best
