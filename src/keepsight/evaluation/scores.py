"""From runs to the scores in `scores.json`. See docs/evaluation.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median
from typing import Any

import numpy as np

from keepsight.core.box import overlap
from keepsight.evaluation.confidence import (
    ON_TARGET_ABOVE,
    WRONG_BELOW,
    Predictions,
    calibration_bins,
    calibration_curve,
    calibration_error,
    long_term_scores,
    pixel_overlap,
)
from keepsight.evaluation.metrics import (
    Curves,
    Values,
    bootstrap_interval,
    centre_errors,
    curves_of,
    mean_curves,
)
from keepsight.evaluation.protocols import PROTOCOLS
from keepsight.evaluation.sequence_runs import SequenceRuns
from keepsight.formats.box_file import Boxes

FORMAT_VERSION = 1
ABSENT_RULE = (
    "Frames with no target are left out of every score. A frame with a target and no box is a miss."
)

_LONG_TERM = ("long_term_precision", "long_term_recall", "f_score")

Scores = dict[str, Any]


@dataclass(frozen=True)
class _Measures:
    """One tracker on one sequence."""

    curves: Curves
    overlaps: Values  # as GOT-10k takes them
    update_seconds: Values
    predictions: Predictions
    wrong_but_trusted: int  # updates
    calibration: Values | None  # bins, if the confidence is a probability


def summarise(
    sequences: Sequence[SequenceRuns],
    names: Sequence[str],
    protocol: str = "ope",
    split: str | None = None,
) -> Scores:
    """The named trackers' scores. Means cover only the sequences that all of them have."""
    measured = {each.name: _measure(each) for each in sequences if each.scored and each.runs}
    measures = {n: {s: each[n] for s, each in measured.items() if n in each} for n in names}
    common = [sequence.source for sequence in sequences if sequence.scored and not sequence.faults]
    groups = {
        attribute: [sequence.name for sequence in common if attribute in sequence.attributes]
        for attribute in sorted({each for sequence in common for each in sequence.attributes})
    }
    compared = [sequence.name for sequence in common]
    trackers = {
        name: {
            **_figures([own[sequence] for sequence in compared]),
            "attributes": {key: _figures([own[s] for s in group]) for key, group in groups.items()},
            "sequences": {key: _figures([each], curves=False) for key, each in own.items()},
        }
        for name, own in measures.items()
    }
    ranked = sorted(names, key=lambda name: -(trackers[name]["success"] or 0))
    return {
        "format_version": FORMAT_VERSION,
        "protocol": protocol,
        "protocol_description": PROTOCOLS[protocol],
        "split": split,
        "frames_with_no_target": ABSENT_RULE,
        "sequences": compared,
        "attributes": groups,
        "unscored": [s.name for s in sequences if not s.scored and "" not in s.faults],
        "left_out": [
            {"sequence": sequence.name, "tracker": name or None, "cause": cause}
            for sequence in sequences
            for name, cause in sequence.faults.items()
        ],
        "trackers": {name: trackers[name] for name in ranked},
        "differences": [
            _difference(trackers, compared, *pair) for pair in combinations(ranked, 2) if compared
        ],
    }


def _measure(sequence: SequenceRuns) -> dict[str, _Measures]:
    """Measure each tracker on the pooled frames of its runs. Arrays are (runs, frames)."""
    truth, size, frames = sequence.truth, sequence.frame_size, np.arange(len(sequence.truth))
    starts = np.array([[first.frame] for first in sequence.initialisations])
    first, later, shown = frames == starts, frames > starts, ~np.isnan(truth[:, 0])
    visible, updated = (first | later) & shown, later & shown

    # All trackers at once, and a row for each of x, y, width and height, as that is much faster.
    stacked = np.array([np.moveaxis(runs.boxes, 2, 0) for runs in sequence.runs.values()])
    boxes, truth = np.moveaxis(stacked, 1, 3), np.asfortranarray(truth)
    boxes[:, first] = truth[starts[:, 0]]  # OTB counts each first frame, with the truth as its box
    plain, (pixels, shares) = overlap(boxes, truth), centre_errors(boxes, truth)
    clipped = overlap(_clip(boxes, size), _clip(truth, size)) if size else plain
    vot = pixel_overlap(boxes, truth, size) * later  # VOT counts them too, with an overlap of 0
    answered = ~np.isnan(boxes[..., 0]) & (first | later)

    measures = {}
    for n, (name, runs) in enumerate(sequence.runs.items()):
        confidence, bins = runs.filled_confidence, None
        if runs.has_confidence and (stated := answered[n] & later).any():
            bins = calibration_bins(confidence[stated], plain[n][stated] > ON_TARGET_ABOVE)
        measures[name] = _Measures(
            curves_of(plain[n], pixels[n], shares[n], visible),
            clipped[n][updated],
            runs.seconds[later],
            Predictions.of(confidence[answered[n]], vot[n][answered[n]], int(visible.sum())),
            int(np.count_nonzero(later & runs.trusted & (plain[n] < WRONG_BELOW))),
            bins,
        )
    return measures


def _clip(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """Clip as GOT-10k does: a box that starts before the frame slides in, and keeps its size."""
    corner = boxes[..., :2].clip(0, size)
    return np.concatenate([corner, boxes[..., 2:].clip(0, size - corner)], -1)


def _figures(measures: list[_Measures], *, curves: bool = True) -> Scores:
    if not measures:
        return dict.fromkeys(("success", "precision", *_LONG_TERM, "wrong_but_trusted"))
    mean = mean_curves([each.curves for each in measures])
    overlaps = np.concatenate([each.overlaps for each in measures])
    seconds = np.concatenate([each.update_seconds for each in measures])
    bins = [each.calibration for each in measures if each.calibration is not None]
    calibration = np.sum(bins, 0) if len(bins) == len(measures) else None
    long_term = long_term_scores([each.predictions for each in measures])
    figures: Scores = {
        "success": mean.success,
        "precision": mean.precision,
        "median_precision": median(each.curves.precision for each in measures),
        "normalised_precision": mean.normalised_precision,
        "average_overlap": float(overlaps.mean()),
        "success_rate_50": float(np.count_nonzero(overlaps > 0.5) / len(overlaps)),
        "success_rate_75": float(np.count_nonzero(overlaps > 0.75) / len(overlaps)),
        "updates_per_second": float(1 / seconds.mean()) if seconds.max() > 0 else None,
        **dict(zip(_LONG_TERM, long_term, strict=True)),
        "wrong_but_trusted": sum(each.wrong_but_trusted for each in measures) / len(seconds),
        "calibration_error": None if calibration is None else calibration_error(calibration),
    }
    if curves:
        figures |= {key: curve.round(6).tolist() for key, curve in vars(mean).items()}
        figures["calibration_curve"] = (
            None if calibration is None else calibration_curve(calibration)
        )
    return figures


def _difference(trackers: Scores, sequences: list[str], first: str, second: str) -> Scores:
    difference: Scores = {"first": first, "second": second}
    for metric in ("success", "precision"):
        a, b = ([trackers[t]["sequences"][s][metric] for s in sequences] for t in (first, second))
        gaps = np.subtract(a, b)
        interval = bootstrap_interval(gaps) if len(gaps) > 1 else None
        difference[metric] = {"difference": float(gaps.mean()), "interval": interval}
    return difference
