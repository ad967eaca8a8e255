"""SiamRPN's anchors, and boxes as offsets from them (the paper's equation 6).

Boxes here are arrays of centre x, centre y, width and height, in the pixels of a search crop.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from keepsight.core.crop import Crops

CROPS = Crops(template=127, search=255, target=63.5)  # equation 22: A is twice `Box.size`
RATIOS = (0.33, 0.5, 1, 2, 3)  # height over width
STRIDE, SIDE = 8, 64
SHARPNESS = 6  # how steeply the fusion's k1 falls once the score is below its usual level

Centred = NDArray[np.float32]


@cache
def anchors(cells: int, side: int) -> Centred:
    """(ratios * cells * cells, 4), on a lattice in the middle of a crop of `side` pixels."""
    places = (np.arange(cells) - (cells - 1) / 2) * STRIDE + side / 2
    ratio, y, x = (each.ravel() for each in np.meshgrid(RATIOS, places, places, indexing="ij"))
    return np.stack([x, y, SIDE / ratio**0.5, SIDE * ratio**0.5], 1).astype(np.float32)


def encode(boxes: Centred, origins: Centred) -> Centred:
    shift = (boxes[..., :2] - origins[..., :2]) / origins[..., 2:]
    return np.concatenate([shift, np.log(boxes[..., 2:] / origins[..., 2:])], -1)


def decode(offsets: Centred, origins: Centred) -> Centred:
    centre = origins[..., :2] + offsets[..., :2] * origins[..., 2:]
    return np.concatenate([centre, origins[..., 2:] * np.exp(offsets[..., 2:].clip(-4, 4))], -1)
