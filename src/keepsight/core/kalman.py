"""The first paper's Kalman filter. docs/siamrpn-kalman.md maps its equations to this code."""

import math

import numpy as np
from numpy.typing import NDArray

from keepsight.core.settings import check_above_zero
from keepsight.errors import InputError

Array = NDArray[np.float64]

_H = np.eye(5)[[0, 1, 4]]  # equation 17
_Q = np.eye(5)  # equation 19


def wrap(degrees: float) -> float:
    """The same angle, above -180 and up to 180.

    >>> wrap(190), wrap(-180)
    (-170, 180)
    """
    return 180 - (180 - degrees) % 360


class KalmanFilter:
    """A point that moves at a steady velocity, and its angle in degrees.

    The process noise is 1 for every value, so the unit of length says how much the target is
    expected to swerve: about one unit a frame, each frame.

    Args:
        x, y, angle: the first observation.
        position_noise, angle_noise: the standard deviations of an observation.
        speed_spread: the standard deviation of the first velocity, whose mean is 0.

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
        self._noise = np.square([position_noise, position_noise, angle_noise], dtype=float)
        self.state: Array = np.array([x, y, 0, 0, wrap(angle)], float)
        self.covariance: Array = np.diag(np.insert(self._noise, 2, [speed_spread**2] * 2))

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
        F = np.eye(5)
        F[0, 2] = F[1, 3] = step
        self.state = F @ self.state
        self.covariance = F @ self.covariance @ F.T + _Q

    def update(self, x: float, y: float, angle: float | None = None, *, doubt: float = 1.0) -> None:
        """Take an observation, with its angle if there is one: equations 13 to 15.

        `doubt` multiplies the variance of this observation's position.
        """
        check_above_zero(doubt=doubt)
        H, residual, S = self._innovation(x, y, angle, doubt)
        K = np.linalg.solve(S, H @ self.covariance).T
        self.state = self.state + K @ residual
        self.state[4] = wrap(self.state[4])
        P = self.covariance - K @ H @ self.covariance
        self.covariance = (P + P.T) / 2  # or rounding would make it lopsided

    def mahalanobis(self, x: float, y: float, angle: float | None = None) -> float:
        """How many standard deviations an observation would lie from the prediction."""
        _, residual, S = self._innovation(x, y, angle)
        return math.sqrt(residual @ np.linalg.solve(S, residual))

    def log_likelihood(self, x: float, y: float, angle: float | None = None) -> float:
        """The log of an observation's probability density."""
        S = self._innovation(x, y, angle)[2]
        return -(self.mahalanobis(x, y, angle) ** 2 + math.log(np.linalg.det(math.tau * S))) / 2

    def _innovation(
        self, x: float, y: float, angle: float | None, doubt: float = 1.0
    ) -> tuple[Array, Array, Array]:
        _check_finite(x=x, y=y, angle=angle or 0)
        residual = [x - self.state[0], y - self.state[1]]
        if angle is not None:
            residual.append(wrap(angle - self.state[4]))
        H, R = _H[: len(residual)], np.diag((self._noise * (doubt, doubt, 1))[: len(residual)])
        return H, np.array(residual), H @ self.covariance @ H.T + R


def _check_finite(**values: float) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise InputError(f"{name} must be a finite number, not {value}")
