"""Finding a response's peak between its cells."""

import numpy as np
from numpy.typing import NDArray


def peak_offset(response: NDArray[np.float32], row: int, column: int) -> tuple[float, float]:
    """The sub-cell offset (x, y) of the peak, from parabolas through this cell's neighbours.

    The neighbours wrap around the edges, as a correlation filter's response does.
    """
    return _vertex(response[row], column), _vertex(response[:, column], row)


def _vertex(line: NDArray[np.float32], index: int) -> float:
    before, here, after = line.take([index - 1, index, index + 1], mode="wrap").tolist()
    bend = before - 2 * here + after
    return (before - after) / (2 * bend) if bend < 0 else 0.0
