"""Crops of a frame, resampled to a network's input size."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.frame import Frame

PADDING = 128
"""The gray beyond a frame's edges. It is taken off every pixel, so that padding is 0."""

# From samples this far apart, the nearest pixel is within a third of a step, and far cheaper.
_NEAREST_FROM = 1.5


class Crops(NamedTuple):
    """A network's two crops, in pixels. Both are scaled so that `Box.size` is `target`."""

    template: int
    search: int
    target: float


class Window(NamedTuple):
    """A crop of `side` pixels, each of which covers `across` by `down` pixels of the frame."""

    left: float
    top: float
    across: float
    down: float
    side: int
    rows: int | None = None  # if it is not square

    @classmethod
    def around(cls, box: Box, size: float, side: int, stretch: float = 1.0) -> Self:
        """Centred on the box, whose `Box.size` is `size` once its height is times `stretch`."""
        across = box._replace(height=box.height * stretch).size / size
        down, (x, y) = across / stretch, box.centre
        return cls(x - across * side / 2, y - down * side / 2, across, down, side)

    def to_frame(self, box: Box) -> Box:
        left, top, across, down, *_ = self
        return Box(left + box.x * across, top + box.y * down, box.width * across, box.height * down)

    def to_crop(self, box: Box) -> Box:
        left, top, across, down, *_ = self
        x, y = (box.x - left) / across, (box.y - top) / down
        return Box(x, y, box.width / across, box.height / down)


def crop(frame: Frame, window: Window) -> NDArray[np.float32]:
    """The window's pixels as RGB less `PADDING`, (3, rows, side).

    Only the rows that are sampled are read, so the cost does not grow with the frame.
    """
    height, width = window.rows or window.side, window.side
    result = np.zeros((3, height, width), np.float32)
    rows, y = _within(np.arange(0.5, height) * window.down + window.top, frame.height)
    columns, x = _within(np.arange(0.5, width) * window.across + window.left, frame.width)
    if len(x) and len(y):
        sample = _nearest if min(window.across, window.down) >= _NEAREST_FROM else _bilinear
        np.subtract(sample(frame, x, y), np.float32(PADDING), out=result[:, rows, columns])
    return result


def middle[Maps: Any](maps: Maps, side: int) -> Maps:
    """The central `side` by `side` cells."""
    start = (maps.shape[-1] - side) // 2
    return maps[..., start : start + side, start : start + side]


def _within(places: NDArray[np.float64], length: int) -> tuple[slice, NDArray[np.float64]]:
    span = slice(*places.searchsorted((0, length)))
    return span, places[span]


def _lines(frame: Frame, rows: NDArray[np.intp], left: int, right: int) -> NDArray[np.uint8]:
    """These rows from column `left` to `right`, each as one run of bytes."""
    return frame.pixels[rows, left : right + 1].reshape(len(rows), -1)


def _bytes(frame: Frame, columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where a line holds the red, green and blue of these columns, (3, columns)."""
    return np.add.outer(frame.rgb, columns * frame.pixels.shape[2])


def _nearest(frame: Frame, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.uint8]:
    columns = x.astype(np.intp)
    lines = _lines(frame, y.astype(np.intp), columns[0], columns[-1])
    return lines.take(_bytes(frame, columns - columns[0]), 1).swapaxes(0, 1)


def _bilinear(frame: Frame, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.uint16]:
    """Blend rows, turn the result on its side, and blend rows again: whole rows copy quickly."""
    above, below, down = _neighbours(y, frame.height)
    before, after, across = _neighbours(x, frame.width)
    left, right = before[0], after[-1]
    upper, lower = (_lines(frame, rows, left, right).astype(np.uint16) for rows in (above, below))
    turned = np.ascontiguousarray(_blend(upper, lower, down).T)
    first, second = (turned[_bytes(frame, columns - left)] for columns in (before, after))
    return _blend(first, second, across).swapaxes(1, 2)


def _neighbours(
    places: NDArray[np.float64], length: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.uint16]]:
    """The pixel on each side of each place, and the second one's weight out of 256."""
    fixed = np.maximum(places * 256 - 127.5, 0).astype(np.intp)
    first = fixed >> 8
    return first, np.minimum(first + 1, length - 1), (fixed & 255).astype(np.uint16)[:, None]


def _blend(
    first: NDArray[np.uint16], second: NDArray[np.uint16], weight: NDArray[np.uint16]
) -> NDArray[np.uint16]:
    """Overwrites both. Wrapped differences cancel, as the sum itself fits in 16 bits."""
    second -= first
    second *= weight
    second += 128
    second >>= 8
    first += second
    first &= 255
    return first
