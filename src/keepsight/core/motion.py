"""A box's motion, in a Kalman filter whose unit of length follows the target's size."""

import math
from collections import deque

from keepsight.core.box import Box
from keepsight.core.kalman import KalmanFilter

_MEMORY = 0.97  # long, so that the prediction skill stays low for a target that oscillates
_MISS_RATE = 0.1
_HORIZON = 10  # observations; nearly any motion looks steady from one frame to the next
_SLACK = 0.2  # target sizes added to each distance moved, since a short one says little


class Motion:
    """A constant-velocity model of a box. It takes and gives the frame's pixels.

    In the filter the target is always `size` units large, so that the fixed process noise means
    the same for a small target as for a large one. `noise` is an observation's, in those units.
    """

    def __init__(self, box: Box, size: float, noise: float) -> None:
        self._filter = KalmanFilter(0, 0, position_noise=noise, speed_spread=size / 5)
        self._size, self._origin, self._unit = size, box.centre, box.size / size
        self._time, self._explained, self._travelled = 0.0, 0.0, 1.0
        self._miss = 0.2  # the running mean of how far observations lie from predictions
        self._past: deque[tuple[float, complex, complex]] = deque(maxlen=_HORIZON)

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

    @property
    def reach(self) -> float:
        """How far from the prediction the target may well be, in target sizes."""
        return math.hypot(self.spread, 2 * self._miss)

    @property
    def skill(self) -> float:
        """Prediction skill, from 0 to 1: 1 minus the ten-frame error over the distance moved."""
        return max(0.0, self._explained / self._travelled)

    def predict(self, step: float) -> None:
        self._filter.predict(step)
        self._time += step

    def observe(self, box: Box, angle: float | None = None, doubt: float = 1.0) -> None:
        self._miss += _MISS_RATE * (math.dist(box.centre, self.centre) / box.size - self._miss)
        if self._past:
            then, place, velocity = self._past[0]
            moved = complex(*box.centre) - place
            explained = abs(moved) - abs(moved - velocity * (self._time - then))
            self._explained = _MEMORY * self._explained + explained / box.size
            self._travelled = _MEMORY * self._travelled + abs(moved) / box.size + _SLACK
        (x, y), (left, top) = box.centre, self._origin
        self._filter.update((x - left) / self._unit, (y - top) / self._unit, angle, doubt=doubt)
        self._origin, self._unit = self.centre, box.size / self._size
        self._filter.state[:2] = 0
        velocity = complex(*self._filter.velocity) * self._unit
        self._past.append((self._time, complex(*self._origin), velocity))

    def stop_at(self, box: Box) -> None:
        """Move to this box, and reset the velocity and the prediction skill."""
        self._origin, self._filter.state[:4], self._explained = box.centre, 0, 0.0
        self._past.clear()
