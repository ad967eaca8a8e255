"""A box's motion, in a Kalman filter whose unit of length follows the target's size."""

import math

from keepsight.core.box import Box
from keepsight.core.kalman import KalmanFilter

_RECORD_RATE = 0.15
_TOLERANCE = 0.15  # a miss of this many target sizes is still fairly right


class Motion:
    """Speaks in the frame's pixels. In the filter, the target is always `size` units large.

    So the fixed process noise means the same for a small target as for a large one.

    Attributes:
        record: how right the recent predictions were, from 0 to 1.
    """

    def __init__(self, box: Box, size: float, noise: float) -> None:
        self._filter = KalmanFilter(0, 0, position_noise=noise, speed_spread=size / 5)
        self._size, self._origin, self._unit = size, box.centre, box.size / size
        self.record = 0.0

    @property
    def centre(self) -> tuple[float, float]:
        x, y = self._filter.position
        return self._origin[0] + x * self._unit, self._origin[1] + y * self._unit

    @property
    def angle(self) -> float:
        return self._filter.angle

    @property
    def spread(self) -> float:
        """The centre's standard deviation, in target sizes."""
        return self._filter.spread / self._size

    def predict(self, step: float) -> None:
        self._filter.predict(step)

    def observe(self, box: Box, angle: float | None = None, doubt: float = 1.0) -> None:
        miss = math.dist(box.centre, self.centre) / box.size / _TOLERANCE
        self.record += _RECORD_RATE / doubt * (math.exp(miss**2 / -2) - self.record)
        (x, y), (left, top) = box.centre, self._origin
        self._filter.update((x - left) / self._unit, (y - top) / self._unit, angle, doubt=doubt)
        self._origin, self._unit = self.centre, box.size / self._size
        self._filter.state[:2] = 0

    def stop_at(self, box: Box) -> None:
        """Forget the velocity, and that it was ever right."""
        self._origin, self._filter.state[:4], self.record = box.centre, 0, 0.0
