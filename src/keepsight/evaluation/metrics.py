"""Scores of boxes against the truth. docs/evaluation.md defines each."""

from dataclasses import dataclass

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
    shown = ~np.isnan(truth[:, 0])
    boxes, truth = boxes.compress(shown, 0), truth.compress(shown, 0)
    dx, dy = (
        boxes[:, i] + boxes[:, i + 2] / 2 - (truth[:, i] + truth[:, i + 2] / 2) for i in (0, 1)
    )
    return Curves(
        1 - _share_up_to(overlap(boxes, truth), OVERLAPS),
        _share_up_to(np.sqrt(dx**2 + dy**2), PIXELS),
        _share_up_to(np.hypot(dx / truth[:, 2], dy / truth[:, 3]), SHARES),
    )


def mean_curves(curves: list[Curves]) -> Curves:
    """The mean of the sequences' curves, in which each weighs the same."""
    return Curves(
        np.mean([each.success_curve for each in curves], 0),
        np.mean([each.precision_curve for each in curves], 0),
        np.mean([each.normalised_curve for each in curves], 0),
    )


def bootstrap_interval(differences: Values) -> tuple[float, float]:
    """A 95% interval for the mean of these differences, one for each sequence."""
    rng = np.random.default_rng(0)
    means = [rng.choice(differences, (200, len(differences))).mean(1) for _ in range(10)]
    low, high = np.percentile(means, (2.5, 97.5)).tolist()
    return low, high


def calibration_error(confidences: Values, right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and the share that is right, over ten equal bins."""
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def area_under_roc(confidences: Values, right: NDArray[np.bool_]) -> float:
    """The chance that a right answer has more confidence than a wrong one; ties count half."""
    wrong = np.sort(confidences[~right])
    below, up_to = (wrong.searchsorted(confidences[right], side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(wrong))


def _share_up_to(values: Values, thresholds: Values) -> Values:
    return np.sort(values).searchsorted(thresholds, "right") / len(values)  # NaN sorts last
