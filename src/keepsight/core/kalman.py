"""The first paper's Kalman filter. docs/siamrpn-kalman.md maps its equations to this code."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from keepsight.core.settings import check_above_zero
from keepsight.errors import InputError

Array = NDArray[np.float64]

_OBSERVED = (0, 1, 4)  # the columns that H picks in equation 17
_Q = np.eye(5)  # equation 19


def wrap(degrees: float) -> float:
    """The same angle, above -180 and up to 180.

    >>> wrap(190), wrap(-180)
    (-170, 180)
    """
    return 180 - (180 - degrees) % 360


class KalmanFilter:
    """A point that moves at a constant velocity, and its angle in degrees.

    The process noise is 1 for every value, so choose the unit of length such that the velocity
    changes by about one unit a frame, each frame.

    Args:
        x, y, angle: the first observation.
        position_noise, angle_noise: the standard deviations of an observation, in units of
            length and in degrees.
        speed_spread: the standard deviation of the first velocity, in units a frame.

    Attributes:
        state: x, y, their velocities, and the angle (equation 16).
        covariance: the state's, 5x5.

    >>> point = KalmanFilter(0, 0)
    >>> for x in range(2, 40, 2):
    ...     point.predict()
    ...     point.update(x, 0)
    >>> point.predict(5)
    >>> round(point.position[0])
    48
    """

    def __init__(
        self,
        x: float,
        y: float,
        angle: float = 0.0,
        *,
        position_noise: float = 3.0,
        angle_noise: float = 0.3,
        speed_spread: float = 10.0,
    ) -> None:
        _check_finite(x=x, y=y, angle=angle)
        check_above_zero(
            position_noise=position_noise, angle_noise=angle_noise, speed_spread=speed_spread
        )
        self._noise = [float(noise) ** 2 for noise in (position_noise, position_noise, angle_noise)]
        self.state: Array = np.array([x, y, 0, 0, wrap(angle)], float)
        self.covariance: Array = np.diag([*self._noise[:2], *[speed_spread**2] * 2, self._noise[2]])

    @property
    def position(self) -> tuple[float, float]:
        return float(self.state[0]), float(self.state[1])

    @property
    def velocity(self) -> tuple[float, float]:
        return float(self.state[2]), float(self.state[3])

    @property
    def angle(self) -> float:
        return float(self.state[4])

    @property
    def spread(self) -> float:
        """The position's standard deviation along one axis."""
        return math.sqrt((self.covariance[0, 0] + self.covariance[1, 1]) / 2)

    def predict(self, step: float = 1.0) -> None:
        """Move on by `step` frames: equations 11 and 12."""
        check_above_zero(step=step)
        F = _transition(step)
        self.state = F @ self.state
        self.covariance = F @ self.covariance @ F.T + _Q

    def update(self, x: float, y: float, angle: float | None = None, *, doubt: float = 1.0) -> None:
        """Take an observation, with its angle if there is one: equations 13 to 15.

        `doubt` multiplies the variance of this observation's position.
        """
        check_above_zero(doubt=doubt)
        state, P = self.state, self.covariance
        # R is diagonal, so the values can be taken one at a time, with no matrix to invert.
        for index, value, noise in self._observed(x, y, angle, doubt):
            PH, S = P[index], P[index, index] + noise
            state = state + PH * ((value - state[index]) / S)
            P = P - PH[:, None] * PH / S
        state[4] = wrap(state[4])
        self.state, self.covariance = state, P

    def mahalanobis(self, x: float, y: float, angle: float | None = None) -> float:
        """How many standard deviations an observation would lie from the prediction."""
        residual, S = self._innovation(x, y, angle)
        return math.sqrt(residual @ np.linalg.solve(S, residual))

    def log_likelihood(self, x: float, y: float, angle: float | None = None) -> float:
        """The log of an observation's probability density."""
        S = self._innovation(x, y, angle)[1]
        return -(self.mahalanobis(x, y, angle) ** 2 + math.log(np.linalg.det(math.tau * S))) / 2

    def _observed(
        self, x: float, y: float, angle: float | None, doubt: float = 1.0
    ) -> list[tuple[int, float, float]]:
        """Each observed value's place in the state, the value, and its variance."""
        _check_finite(x=x, y=y, angle=angle or 0)
        values = [x, y] if angle is None else [x, y, self.angle + wrap(angle - self.angle)]
        noise = self._noise[0] * doubt, self._noise[1] * doubt, self._noise[2]
        return list(zip(_OBSERVED, values, noise, strict=False))

    def _innovation(self, x: float, y: float, angle: float | None) -> tuple[Array, Array]:
        places, values, noise = map(list, zip(*self._observed(x, y, angle), strict=True))
        return values - self.state[places], self.covariance[np.ix_(places, places)] + np.diag(noise)


@lru_cache(maxsize=64)
def _transition(step: float) -> Array:
    F = np.eye(5)
    F[0, 2] = F[1, 3] = step
    return F


def _check_finite(**values: float) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise InputError(f"{name} must be a finite number, not {value}")
