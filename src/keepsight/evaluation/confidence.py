"""Scores of what a tracker says of its own boxes. docs/evaluation.md defines each."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import overlap
from keepsight.evaluation.metrics import Values
from keepsight.formats.box_file import Boxes

WRONG_BELOW = 0.1  # an overlap
ON_TARGET_ABOVE = 0.3  # an overlap; the confidence is the probability of this

_QUANTILES = 98  # the confidence thresholds that the VOT toolkit tries, besides all and none
_BINS = 10


class Predictions(NamedTuple):
    """A tracker's boxes on one sequence, from the least confident to the most."""

    confidence: Values
    overlap_from: Values  # the sum of the overlaps from each box on, and then a 0
    visible: int  # frames that have a target

    @classmethod
    def of(cls, confidence: Values, overlaps: Values, visible: int) -> Self:
        order = confidence.argsort(kind="stable")
        sums = np.cumulative_sum(overlaps[order[::-1]], include_initial=True)
        return cls(confidence[order], sums[::-1], visible)


def pixel_overlap(boxes: Boxes, truth: Boxes, size: tuple[int, int] | None) -> Values:
    """The overlap as VOT takes it: in whole pixels, and within a frame of this size."""

    def whole(each: Boxes) -> Boxes:
        each = np.rint(each)
        if size:
            ends = (each[..., :2] + each[..., 2:]).clip(0, size)
            each[..., :2] = each[..., :2].clip(0, size)
            each[..., 2:] = ends - each[..., :2]
        return each

    return overlap(whole(boxes), whole(truth))


def long_term_scores(sequences: list[Predictions]) -> tuple[float, float, float]:
    """VOT's long-term precision, recall and F-score, at the threshold with the best F-score."""
    thresholds = _thresholds(sequences)
    precision, recall = np.zeros((2, len(thresholds)))
    for confidence, overlap_from, visible in sequences:
        first = confidence.searchsorted(thresholds)
        total, count = overlap_from[first], len(confidence) - first
        precision += (total + (count == 0)) / np.maximum(count, 1)  # 1 where there is no box
        recall += total / visible
    f_score = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    scores = np.array([precision, recall, f_score])[:, f_score.argmax()] / len(sequences)
    return tuple(scores.tolist())


def _thresholds(sequences: list[Predictions]) -> Values:
    """Confidences from the highest down, at evenly spaced ranks if there are many."""
    if len(ends := {each.confidence[end] for each in sequences for end in (0, -1)}) == 1:
        return np.array([np.inf, *ends])
    ranked = np.sort(np.concatenate([each.confidence for each in sequences]))[::-1]
    if len(ranked) > _QUANTILES:
        margin = len(ranked) // _QUANTILES
        ranked = ranked[np.linspace(margin, len(ranked) - margin, _QUANTILES).round().astype(int)]
    return np.concatenate([[np.inf], ranked, [-np.inf]])


def calibration_bins(confidence: Values, right: NDArray[np.bool_]) -> Values | None:
    """For each of ten equal bins: the sum of the confidence, the right frames and all frames.

    None if the confidence is no probability.
    """
    if confidence.min() < 0 or confidence.max() > 1:
        return None
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return np.stack([np.bincount(bins, each, _BINS) for each in (confidence, right, None)], 1)


def calibration_error(bins: Values) -> float:
    """The mean gap between the confidence and the share that is right, from `calibration_bins`."""
    confidence, right, frames = bins.T
    return float(np.abs(confidence - right).sum() / frames.sum())


def calibration_curve(bins: Values) -> list[list[float]]:
    """The mean confidence, the share that is right and the frames, of each bin that has any."""
    return [[round(c / n, 6), round(right / n, 6), int(n)] for c, right, n in bins.tolist() if n]
