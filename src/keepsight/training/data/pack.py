"""A source's objects, cut out, shrunk and compressed once so that making pairs is quick."""

import hashlib
import io
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file, save
from scipy import ndimage
from tqdm import tqdm

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.files import file_stamps, write_atomically
from keepsight.training.data.sources import read_source
from keepsight.training.data.sources.labels import Label, Labelled, files_under

LAYOUT = 2
"""Raise it when a pack's content changes. A run keeps the layout that it started with.

Layout 1 has no frame numbers, so a gap counts its views.
"""

_SMALLEST_TARGET = {1: 10, 2: 6}  # pixels, by layout
_OUR_FILES = (".safetensors", ".keepsight")  # a run's folder may lie among the data
_CONTEXT = 6.5  # a view's side, in target sizes
_TARGET_PIXELS = 64
_SHORT_SIDE = 176  # views also serve as backgrounds, so they shrink no further than this

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)


def rounded_outline(box: Box) -> NDArray[np.float64]:
    """The outline assumed for an object that has only a box: between an ellipse and the box."""
    unit = np.sign(_DIRECTIONS) * np.abs(_DIRECTIONS) ** 0.8
    return np.asarray(box.centre + unit * (box.width / 2, box.height / 2))


@dataclass(frozen=True)
class View:
    """An object in its surroundings."""

    pixels: torch.Tensor  # (3, height, width), RGB from 0 to 255
    mask: torch.Tensor | None  # (1, height, width), from 0 to 1
    outline: NDArray[np.float64]  # (points, 2): x and y of its outermost points
    track: object = None  # equal for views of the same object

    @cached_property
    def erased(self) -> View:
        """With the object's box painted over."""
        x, y, width, height = (max(0, round(value)) for value in Box.bounding(self.outline))
        pixels = self.pixels.clone()
        pixels[:, y : y + height, x : x + width] = self.pixels.mean((1, 2), keepdim=True)
        return replace(self, pixels=pixels)

    @cached_property
    def silhouette(self) -> torch.Tensor:
        """The mask or, for an object that has only a box, a soft oval."""
        if self.mask is not None:
            return self.mask
        box = Box.bounding(self.outline)
        x = (torch.arange(0.5, self.pixels.shape[2]) - box.centre[0]) / box.width
        y = (torch.arange(0.5, self.pixels.shape[1]) - box.centre[1]) / box.height
        return (3.3 - 10 * (x.square() + y.square()[:, None])).clamp(0, 1)[None]

    @property
    def clarity(self) -> float:
        """To rank one object's views: high where it is whole, uncovered, large and sharp."""
        x, y, width, height = Box.bounding(self.outline)
        rows, columns = self.pixels.shape[1:]
        whole = min(x, y, columns - x - width, rows - y - height) >= 1
        gray = self.pixels.mean(0)
        edges = gray.diff(dim=0)[:, 1:].abs() + gray.diff(dim=1)[1:].abs()
        # Summed over the pixels that show the object, so that both size and cover count.
        return float((edges * self.silhouette[0, 1:, 1:]).sum()) * (1 if whole else 0.3)

    @cached_property
    def colour(self) -> torch.Tensor:
        """The object's mean colour, (3, 1, 1), kept above zero so that it can divide."""
        weights = self.silhouette.flatten()
        return (self.pixels.flatten(1) @ weights / (weights.sum() + 1e-3) + 8)[:, None, None]


class Pack:
    """Tracks of views. A still's object is a track of one view."""

    def __init__(self, arrays: dict[str, NDArray[np.generic]]) -> None:
        self._files, self._outlines = arrays["files"], arrays["outlines"]
        self._offsets: list[int] = arrays["offsets"].tolist()
        starts: list[int] = arrays["track_starts"].tolist()
        self.tracks = [range(*span) for span in pairwise(starts)]
        self.kinds: list[int] = arrays["kinds"].tolist()
        self.frames: list[int] = arrays.get("frames", np.arange(starts[-1])).tolist()

    def view(self, index: int) -> View:
        start, middle, end = self._offsets[2 * index : 2 * index + 3]
        pixels = self._decode(start, middle).permute(2, 0, 1)
        mask = self._decode(middle, end)[None] / 255 if end > middle else None
        track = id(self), bisect(self.tracks, index, key=lambda span: span.start)
        return View(pixels.float(), mask, self._outlines[index].astype(float), track)

    def _decode(self, start: int, end: int) -> torch.Tensor:
        file = io.BytesIO(self._files[start:end].tobytes())
        return torch.from_numpy(np.array(Image.open(file)))


def load_pack(root: Path, cache: Path, layout: int = LAYOUT) -> Pack:
    """The pack of the labelled data in `root`, made anew when any of its files has changed."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the folder that holds pictures and labels")
    files = [path for path in files_under(root) if path.suffix not in _OUR_FILES]
    digest = hashlib.sha256(repr((layout, file_stamps(files))).encode()).hexdigest()[:16]
    path = cache / f"{root.name}-{digest}.safetensors"
    if not path.exists():
        pictures = tqdm(read_source(root, files), root.name, unit=" pictures", disable=None)
        arrays = _gather(pictures, smallest := _SMALLEST_TARGET[layout])
        if not len(arrays["kinds"]):
            raise InputError(f"{root} has no labelled object of {smallest} pixels or more")
        if layout == 1:
            del arrays["frames"]
        write_atomically(path, save(arrays))
    return Pack(load_file(path))


def _gather(pictures: Iterable[Labelled], smallest: int) -> dict[str, NDArray[np.generic]]:
    tracks, kinds = defaultdict(list), {}
    for pixels, labels in pictures:
        picture = Image.fromarray(pixels)
        for label in labels:
            if _usable(label, picture, smallest):
                tracks[label.track].append((*_cut(picture, label), label.frame))
                kinds[label.track] = label.kind
    views = [view for track in tracks.values() for view in track]
    files = [file for picture_file, mask_file, *_ in views for file in (picture_file, mask_file)]
    return {
        "files": np.frombuffer(b"".join(files), np.uint8),
        "offsets": np.cumsum([0, *map(len, files)]),
        "outlines": np.array([outline for *_, outline, _ in views], np.float32),
        "frames": np.array([frame for *_, frame in views]),
        "track_starts": np.cumsum([0, *map(len, tracks.values())]),
        "kinds": np.unique(list(kinds.values()), return_inverse=True)[1],
    }


def _usable(label: Label, picture: Image.Image, smallest: int) -> bool:
    box, (x, y) = label.box, label.box.centre
    area = box.width * box.height
    return (
        min(box.width, box.height) > 3
        and smallest**2 <= area < math.inf
        and 0 <= x < picture.width
        and 0 <= y < picture.height
        and (label.mask is None or bool(np.count_nonzero(label.mask) > 0.02 * area))
    )


def _cut(picture: Image.Image, label: Label) -> tuple[bytes, bytes, NDArray[np.float64]]:
    (x, y), reach = label.box.centre, label.box.size * _CONTEXT / 2
    left, top = max(0, round(x - reach)), max(0, round(y - reach))
    right, bottom = min(picture.width, round(x + reach)), min(picture.height, round(y + reach))
    extent = np.array([right - left, bottom - top])
    scale = min(1, max(_TARGET_PIXELS / label.box.size, _SHORT_SIDE / extent.min()))
    width, height = np.ceil(extent * scale).astype(int).tolist()

    def shrink(image: Image.Image) -> Image.Image:
        return image.resize((width, height), Image.Resampling.BILINEAR, (left, top, right, bottom))

    if label.mask is None:
        outline = (rounded_outline(label.box) - (left, top)) * (width, height) / extent
        return _jpeg(shrink(picture)), b"", outline
    mask = shrink(Image.fromarray(label.mask.astype(np.uint8) * 255))
    return _jpeg(shrink(picture)), _jpeg(mask), _mask_outline(np.asarray(mask))


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def _mask_outline(mask: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The mask's outermost points, without the strings and wisps that people leave out of a box."""
    whole = mask > mask.max() // 2
    body = ndimage.binary_opening(whole, np.ones((3, 3)))
    kept = body if body.sum() > 0.6 * whole.sum() else whole
    points = np.argwhere(kept)[:, ::-1] + 0.5
    return np.asarray(points[(_DIRECTIONS @ points.T).argmax(1)] + _DIRECTIONS / 2)
