"""Estimating a target's rotation, by aligning it with an earlier patch of itself."""

import cmath
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.kalman import wrap

_SHRINK, _CELLS = 3, 36  # the patch is 36x36 means of 3x3 pixels, for a target of about 64
_STEPS = 3
_STILL_BELOW, _REST = 0.7, 3  # a target that turns under these degrees a frame is left these frames
_WEAK_BELOW, _RENEW_BELOW = 0.6, 0.8  # correlations with the reference
_PATIENCE = 3  # weak measurements in a row, after which the reference is renewed

Values = NDArray[np.float64]
Points = NDArray[np.complex128]  # x + iy, so a product turns clockwise on the screen


def _disc() -> Points:
    steps = np.linspace(-1, 1, 17)
    points = (steps + 1j * steps[:, None]).ravel()
    return points[np.abs(points) <= 1]


class RotationEstimator:
    """Fits a shift, a scale and a rotation between two patches, by Gauss-Newton steps.

    It takes search crops and the target's centre in them. The reference is renewed only when it
    starts to fail, since each renewal makes the error so far permanent.
    """

    _solver: Values  # from a difference between patches to its shift, scale and rotation
    _misses: int

    def __init__(self, pixels: NDArray[np.float32], box: Box) -> None:
        disc = _disc()
        # An ellipse inside the first box, which then turns with the target.
        half = np.clip(np.multiply(box[2:], 0.42 / _SHRINK), 3, _CELLS / 2 - 3)
        self._points = disc.real * half[0] + 1j * disc.imag * half[1]
        self._pose = 1 + 0j  # the turn and the scale since the first frame
        self._speed, self._waited = (
            _STILL_BELOW,
            0,
        )  # degrees a frame, and frames since the last fit
        self._renew(*_patch(pixels, box.centre))

    def measure(self, pixels: NDArray[np.float32], centre: tuple[float, float]) -> float | None:
        """Degrees clockwise since the first frame, or None if there is no measurement.

        There is none where the match is weak, nor on most frames of a target that hardly turns.
        """
        self._waited += 1
        if abs(self._speed) < _STILL_BELOW and self._waited <= _REST:
            return None
        frames, self._waited = self._waited, 0
        patch, middle = _patch(pixels, centre)
        pose, place = self._pose * cmath.rect(1, math.radians(self._speed)), middle
        for _ in range(_STEPS):
            seen = _standardise(_sample(patch, place + pose * self._points))
            x, y, growth, turn = (self._solver @ (seen - self._reference)).tolist()
            pose /= complex(1 + min(max(growth, -0.2), 0.2), turn)
            place -= pose * complex(x, y)
            if abs(turn) < 0.015 and math.hypot(x, y) < 0.3:
                break
        match = float(seen @ self._reference)
        if match < _WEAK_BELOW or abs(place - middle) > _CELLS / 6 or not 0.6 < abs(pose) < 1.6:
            self._misses, self._speed = self._misses + 1, self._speed / 2
            if self._misses >= _PATIENCE:
                self._pose /= abs(self._pose)
                self._renew(patch, middle)
            return None
        self._speed += (math.degrees(cmath.phase(pose / self._pose)) / frames - self._speed) / 2
        self._pose, self._misses = pose, 0
        if match < _RENEW_BELOW:
            self._renew(patch, middle)
        return wrap(math.degrees(cmath.phase(pose)))

    def _renew(self, patch: Values, middle: complex) -> None:
        nudges = np.array([[0], [0.7], [-0.7], [0.7j], [-0.7j]])
        here, right, left, below, above = _sample(
            patch, middle + self._pose * (self._points + nudges)
        )
        self._reference, self._misses = _standardise(here), 0
        slope = (right - left + 1j * (below - above)) / (1.4 * (_length(here - here.mean())))
        radial = slope * self._points.conj()
        effects = np.stack([slope.real, slope.imag, radial.real, radial.imag])
        effects -= effects.mean(1, keepdims=True)
        effects -= np.outer(effects @ self._reference, self._reference)
        # The damping leaves the angle alone where the picture does not show it, as on a ball.
        self._solver = np.linalg.solve(
            effects @ effects.T + np.diag([2e-3, 2e-3, 0.2, 0.2]), effects
        )


def _patch(pixels: NDArray[np.float32], centre: tuple[float, float]) -> tuple[Values, complex]:
    """A small, smooth, gray copy of the crop's part around `centre`, and that point in it."""
    side = _SHRINK * _CELLS
    left, top = (min(max(round(at - side / 2), 0), pixels.shape[1] - side) for at in centre)
    part = pixels[:, top : top + side, left : left + side]
    lines = part.reshape(3, _CELLS, _SHRINK, side).sum((0, 2))
    middle = complex(centre[0] - left, centre[1] - top) / _SHRINK - complex(0.5, 0.5)
    return _smoothing(1) @ lines @ _smoothing(_SHRINK).T, middle


@cache
def _smoothing(shrink: int) -> NDArray[np.float32]:
    """The matrix that blurs a line of `shrink` values a cell into one value a cell."""
    distances = np.arange(0.5, shrink * _CELLS) / shrink - np.arange(0.5, _CELLS)[:, None]
    weights = np.exp(distances**2 / -1.3) * (np.abs(distances) < 3)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _sample(patch: Values, points: Points) -> Values:
    """Bilinear, with the edges repeated."""
    places = np.minimum(np.maximum(points.view(float), 0), _CELLS - 1.001)
    whole = places.astype(np.intp)
    parts, corner = places - whole, whole[..., 1::2] * _CELLS + whole[..., ::2]
    a, b, c, d = patch.take(np.add.outer([0, 1, _CELLS, _CELLS + 1], corner))
    upper, lower = a + (b - a) * parts[..., ::2], c + (d - c) * parts[..., ::2]
    return upper + (lower - upper) * parts[..., 1::2]


def _length(values: Values) -> float:
    """Never under one gray level a point, so that a plain patch matches nothing."""
    return math.sqrt(values @ values + len(values) * (3 * _SHRINK) ** 2)


def _standardise(values: Values) -> Values:
    values = values - values.sum() / len(values)
    return values / _length(values)
