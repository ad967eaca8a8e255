"""A rough account of the colours in a box."""

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box

_STEPS = np.linspace(0.15, 0.85, 8)
_STRIPES = np.arange(64) // 32 * 64  # a box's upper and lower half are counted apart
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_LIGHTS, _TINTS = np.array([150, 300, 500]), np.array([-0.03, 0.03, 0.11])


def colours_in(pixels: NDArray[np.float32], box: Box) -> NDArray[np.float64]:
    """The roots of a histogram of the box's middle; the product of two says how alike they are."""
    x, y, width, height = box
    rows, columns = (_STEPS * height + y).astype(np.intp), (_STEPS * width + x).astype(np.intp)
    samples = pixels.take(rows, 1, mode="clip").take(columns, 2, mode="clip")
    light, red, yellow = _OPPONENTS @ samples.reshape(3, -1)
    light += 3 * 128
    tints = _TINTS.searchsorted(np.array([red, yellow]) / (light + 60))
    bins = _LIGHTS.searchsorted(light) * 16 + tints[0] * 4 + tints[1] + _STRIPES
    return np.sqrt(np.bincount(bins, minlength=128) / 64)
