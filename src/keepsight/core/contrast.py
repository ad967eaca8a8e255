"""Scaling 16-bit pixels to 8 bits."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_WIDENINGS = (257, 256, 1, 4, 16, 64)  # factors by which programs store 8 bits in 16
_NARROWEST_WINDOW = 64  # counts; keeps the noise of a blank frame dim
_MOST_SLACK = 4  # a window is at most this many times as wide as its frame's range


class Contrast(NamedTuple):
    """Maps a window of 16-bit counts to the 256 levels of 8 bits.

    A video's first frame sets the window. A later frame moves or resizes it only as far as it
    needs, and only for itself, so the order in which frames are read has no effect.
    """

    start: int = 0
    width: int = 1
    widenings: tuple[int, ...] = _WIDENINGS  # those that could have made the first frame

    @classmethod
    def of(cls, first: NDArray[np.uint16]) -> Self:
        low, high, sample = _used_range(first)
        widenings = tuple(factor for factor in _WIDENINGS if _is_widened(sample, factor))
        bits = max(8, high.bit_length())
        full = 1 << (bits + bits % 2)
        if high - low >= 0.75 * full:  # an ordinary picture of 10, 12, 14 or 16 bits
            return cls(0, full, widenings)
        return cls(low, high - low + 1, widenings)

    def __call__(self, pixels: NDArray[np.uint16]) -> NDArray[np.uint8]:
        start, width = self._window(pixels)
        levels = (np.arange(1 << 16, dtype=np.int32) - start) * 256 // width
        return levels.clip(0, 255).astype(np.uint8).take(pixels)

    def _window(self, pixels: NDArray[np.uint16]) -> tuple[int, int]:
        low, high, sample = _used_range(pixels)
        for factor in self.widenings:
            if high < 256 * factor and _is_widened(sample, factor):
                return 0, 256 * factor
        used = high - low + 1
        width = max(used, min(self.width, _MOST_SLACK * used), _NARROWEST_WINDOW)
        # The middle of the range keeps its level, as far as the window then holds the range.
        middle = (low + high) / 2
        level = min(max((middle - self.start) / self.width, 0), 1)
        return min(max(round(middle - level * width), high + 1 - width), low), width


def _used_range(pixels: NDArray[np.uint16]) -> tuple[int, int, NDArray[np.uint16]]:
    """The lowest and highest counts but for outliers, and a sample of the counts between."""
    stride = 1 + int((pixels.size / 30_000) ** 0.5)
    sample = np.sort(pixels[::stride, ::stride], axis=None)
    tail = min(3 + sample.size // 100, (sample.size - 1) // 2)
    sample = sample[tail : sample.size - tail]
    low, high = int(sample[0]), int(sample[-1])
    # A small warm target widens the range, within reason. A stuck pixel fills no 2x2 block.
    even = pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]
    a, b, c, d = even[::2, ::2], even[::2, 1::2], even[1::2, ::2], even[1::2, 1::2]
    darkest = int(np.maximum(np.maximum(a, b), np.maximum(c, d)).min(initial=low))
    brightest = int(np.minimum(np.minimum(a, b), np.minimum(c, d)).max(initial=high))
    reach = max(high - low, 255)
    return max(darkest, low - reach), min(brightest, high + reach), sample


def _is_widened(sample: NDArray[np.uint16], factor: int) -> bool:
    return int(sample[-1]) < 256 * factor and not (sample % factor).any()
