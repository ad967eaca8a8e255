"""Coarse colour histograms. The product of two says how alike they are, from 0 to 1."""

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box

_STEPS = np.linspace(0.15, 0.85, 8)
_HALVES = np.arange(64) // 32 * 64  # a box's upper and lower half are counted apart
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_LIGHTS, _TINTS = np.array([150, 300, 500]), np.array([-0.03, 0.03, 0.11])


def colours_in(pixels: NDArray[np.float32], box: Box) -> NDArray[np.float64]:
    """The histogram of the box's middle, in a crop."""
    x, y, width, height = box
    rows, columns = (_STEPS * height + y).astype(np.intp), (_STEPS * width + x).astype(np.intp)
    samples = pixels.take(rows, 1, mode="clip").take(columns, 2, mode="clip")
    return histogram(samples.reshape(3, -1), _HALVES)


def histogram(
    samples: NDArray[np.float32], offsets: NDArray[np.intp] | int = 0
) -> NDArray[np.float64]:
    """The roots of the shares of 64 colours among (3, count) samples of RGB less 128."""
    light, red, yellow = _OPPONENTS @ samples
    light += 3 * 128
    tints = _TINTS.searchsorted(np.array([red, yellow]) / (light + 60))
    bins = _LIGHTS.searchsorted(light) * 16 + tints[0] * 4 + tints[1] + offsets
    return np.sqrt(np.bincount(bins, minlength=128) / len(light))
