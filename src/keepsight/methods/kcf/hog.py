"""Histograms of oriented gradients in the 31-channel form of Felzenszwalb et al. (2010)."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

CELL = 4
_DIRECTIONS = 18
_CLIP = 0.2


def hog(gray: NDArray[np.float32]) -> NDArray[np.float32]:
    """(31, rows, columns) from a picture of whole cells with one more pixel on every side.

    The channels are 18 directions, 9 that ignore the sign of contrast, and 4 of texture.
    """
    across, down = gray[1:-1, 2:] - gray[1:-1, :-2], gray[2:, 1:-1] - gray[:-2, 1:-1]
    rows, columns = (length // CELL for length in across.shape)
    turns = np.arctan2(down, across) * np.float32(_DIRECTIONS / (2 * np.pi))
    direction = (turns + np.float32(_DIRECTIONS + 0.5)).astype(np.intp)
    strength = np.sqrt(across * across + down * down)

    # Each pixel votes in the four nearest cells, of a grid with a spare cell all round.
    cells, shares = _votes(rows, columns)
    plane = (rows + 2) * (columns + 2)
    planes = (np.arange(2 * _DIRECTIONS) % _DIRECTIONS * plane)[direction]
    votes = np.bincount((cells + planes).ravel(), (shares * strength).ravel(), _DIRECTIONS * plane)
    counts = np.empty((27, rows, columns), np.float32)
    counts[:18] = votes.reshape(_DIRECTIONS, rows + 2, columns + 2)[:, 1:-1, 1:-1]
    np.add(counts[:9], counts[9:18], out=counts[18:])

    # A cell is normalised by each of the four 2x2 blocks that hold it.
    energy = np.einsum("cyx,cyx->yx", counts[18:], counts[18:])
    energy = energy.take(np.arange(-1, rows + 1), 0, mode="clip")
    energy = energy.take(np.arange(-1, columns + 1), 1, mode="clip")
    blocks = energy[:-1] + energy[1:]
    norms = 1 / np.sqrt(blocks[:, :-1] + blocks[:, 1:] + np.float32(1e-2))
    features = np.zeros((31, rows, columns), np.float32)
    for corner, (top, left) in enumerate(np.ndindex(2, 2)):
        clipped = counts * norms[top : top + rows, left : left + columns].copy()
        np.minimum(clipped, np.float32(_CLIP), out=clipped)
        features[:27] += clipped
        clipped[:18].sum(0, out=features[27 + corner])
    features[:27] *= np.float32(0.5)
    features[27:] *= np.float32(_DIRECTIONS**-0.5)
    return features


@lru_cache(maxsize=64)
def _votes(rows: int, columns: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each pixel, its four cells and their bilinear shares, both (2, 2, height, width)."""

    def along(cells: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        place = np.arange(0.5, cells * CELL) / CELL + 0.5
        nearest = place.astype(np.intp) + np.array([[0], [1]])
        return nearest, 1 - np.abs(place - nearest)

    (row, row_share), (column, column_share) = along(rows), along(columns)
    down, across = np.s_[:, None, :, None], np.s_[None, :, None, :]
    return row[down] * (columns + 2) + column[across], row_share[down] * column_share[across]
