"""Keeping a tracked box to a sensible size and place."""

from keepsight.core.box import Box
from keepsight.core.frame import Frame

_SMALLEST_SIDE = 6.0


class Bounds:
    """A box stays between a few pixels and the frame, unless the first one was beyond that."""

    def __init__(self, frame: Frame, first: Box) -> None:
        self._width, self._height = frame.width, frame.height
        self._smallest = min(first.width, _SMALLEST_SIDE), min(first.height, _SMALLEST_SIDE)
        self._largest = max(first.width, frame.width), max(first.height, frame.height)

    def around(self, x: float, y: float, width: float, height: float) -> Box:
        """The nearest allowed box to the one of this centre and size."""
        width = min(max(width, self._smallest[0]), self._largest[0])
        height = min(max(height, self._smallest[1]), self._largest[1])
        x = min(max(x, -width / 4), self._width + width / 4)
        y = min(max(y, -height / 4), self._height + height / 4)
        return Box.around(x, y, width, height)
