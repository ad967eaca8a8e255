"""Scores of boxes against the truth. docs/evaluation.md defines each."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import overlap
from keepsight.formats.box_file import Boxes

Values = NDArray[np.float64]

OVERLAPS = np.linspace(0, 1, 21)
PIXELS = np.arange(51.0)
SHARES = np.linspace(0, 0.5, 51)


@dataclass(frozen=True)
class Curves:
    """The share of frames that pass each threshold in `OVERLAPS`, `PIXELS` and `SHARES`."""

    success_curve: Values
    precision_curve: Values
    normalised_curve: Values

    @property
    def success(self) -> float:
        return float(self.success_curve.mean())

    @property
    def precision(self) -> float:
        return float(self.precision_curve[20])

    @property
    def normalised_precision(self) -> float:
        return float(self.normalised_curve.mean())


def score_boxes(boxes: Boxes, truth: Boxes) -> Curves:
    """The curves of these boxes. Frames with no target are left out, and no box is a miss.

    >>> score_boxes(np.ones((3, 4)), np.ones((3, 4))).success == 20 / 21
    True
    """
    return curves_of(overlap(boxes, truth), *centre_errors(boxes, truth), ~np.isnan(truth[:, 0]))


def centre_errors(boxes: Boxes, truth: Boxes) -> tuple[Values, Values]:
    """The distance between the centres: in pixels, and in the truth's width and height."""
    dx, dy = (
        boxes[..., i] + boxes[..., i + 2] / 2 - (truth[..., i] + truth[..., i + 2] / 2)
        for i in (0, 1)
    )
    return np.sqrt(dx**2 + dy**2), np.hypot(dx / truth[..., 2], dy / truth[..., 3])


def curves_of(overlaps: Values, pixels: Values, shares: Values, shown: NDArray[np.bool_]) -> Curves:
    """The curves for the `shown` frames, from each frame's overlap and `centre_errors`."""
    return Curves(
        1 - _share_up_to(overlaps[shown], OVERLAPS),
        _share_up_to(pixels[shown], PIXELS),
        _share_up_to(shares[shown], SHARES),
    )


def mean_curves(curves: list[Curves]) -> Curves:
    """The mean of the sequences' curves, in which each weighs the same."""
    if len(curves) == 1:
        return curves[0]
    return Curves(
        np.mean([each.success_curve for each in curves], 0),
        np.mean([each.precision_curve for each in curves], 0),
        np.mean([each.normalised_curve for each in curves], 0),
    )


def bootstrap_interval(differences: Values) -> tuple[float, float]:
    """A 95% interval for the mean of these differences, one for each sequence."""
    means = [differences.take(draws).mean(1) for draws in _resamples(len(differences))]
    low, high = np.percentile(means, (2.5, 97.5)).tolist()
    return low, high


@lru_cache(maxsize=1)
def _resamples(count: int) -> list[NDArray[np.integer]]:
    """2,000 draws of this many indices. Every pair of trackers gets the same."""
    rng, kind = np.random.default_rng(0), np.min_scalar_type(count)
    return [rng.choice(count, (200, count)).astype(kind) for _ in range(10)]


def _share_up_to(values: Values, thresholds: Values) -> Values:
    return np.sort(values).searchsorted(thresholds, "right") / len(values)  # NaN sorts last
