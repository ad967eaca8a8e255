"""From runs to the scores in `scores.json`. See docs/evaluation.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median
from typing import Any

import numpy as np

from keepsight.core.box import overlap
from keepsight.evaluation.metrics import (
    Curves,
    Values,
    bootstrap_interval,
    mean_curves,
    score_boxes,
)
from keepsight.evaluation.protocols import PROTOCOLS
from keepsight.evaluation.sequence_runs import SequenceRuns
from keepsight.formats.box_file import Boxes

FORMAT_VERSION = 1
ABSENT_RULE = (
    "Frames with no target are left out of every score. A frame with a target and no box is a miss."
)

Scores = dict[str, Any]


@dataclass(frozen=True)
class _Measures:
    """One tracker on one sequence."""

    curves: Curves
    overlaps: Values  # as GOT-10k takes them
    update_seconds: Values


def summarise(
    sequences: Sequence[SequenceRuns],
    names: Sequence[str],
    protocol: str = "ope",
    split: str | None = None,
) -> Scores:
    """The named trackers' scores. Means cover only the sequences that all of them have."""
    measures = {
        name: {s.name: _measure(s, name) for s in sequences if s.scored and name in s.runs}
        for name in names
    }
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


def _measure(sequence: SequenceRuns, name: str) -> _Measures:
    """Measure the pooled frames of all of a tracker's runs."""
    runs, firsts = sequence.runs[name], [first.frame for first in sequence.initialisations]

    def later(table: Values) -> Values:
        return np.concatenate([run[first + 1 :] for run, first in zip(table, firsts, strict=True)])

    boxes, truth = later(runs.boxes), later(np.broadcast_to(sequence.truth, runs.boxes.shape))
    given = sequence.truth[firsts]  # OTB counts each first frame, with the truth as the answer
    curves = score_boxes(np.concatenate([given, boxes]), np.concatenate([given, truth]))
    shown = ~np.isnan(truth[:, 0])
    clipped = (_clip(each.compress(shown, 0), sequence.frame_size) for each in (boxes, truth))
    return _Measures(curves, overlap(*clipped), later(runs.seconds))


def _clip(boxes: Boxes, size: tuple[int, int] | None) -> Boxes:
    """Clip as GOT-10k does: a box that starts before the frame slides in, and keeps its size."""
    if size is None:
        return boxes
    corner = boxes[:, :2].clip(0, size)
    return np.hstack([corner, boxes[:, 2:].clip(0, size - corner)])


def _figures(measures: list[_Measures], *, curves: bool = True) -> Scores:
    if not measures:
        return {"success": None, "precision": None}
    mean = mean_curves([each.curves for each in measures])
    overlaps = np.concatenate([each.overlaps for each in measures])
    seconds = np.concatenate([each.update_seconds for each in measures])
    figures = {
        "success": mean.success,
        "precision": mean.precision,
        "median_precision": median(each.curves.precision for each in measures),
        "normalised_precision": mean.normalised_precision,
        "average_overlap": float(overlaps.mean()),
        "success_rate_50": float((overlaps > 0.5).mean()),
        "success_rate_75": float((overlaps > 0.75).mean()),
        "updates_per_second": float(1 / seconds.mean()) if seconds.mean() > 0 else None,
    }
    return figures | {key: curve.round(6).tolist() for key, curve in vars(mean).items() if curves}


def _difference(trackers: Scores, sequences: list[str], first: str, second: str) -> Scores:
    difference: Scores = {"first": first, "second": second}
    for metric in ("success", "precision"):
        a, b = ([trackers[t]["sequences"][s][metric] for s in sequences] for t in (first, second))
        gaps = np.subtract(a, b)
        interval = bootstrap_interval(gaps) if len(gaps) > 1 else None
        difference[metric] = {"difference": float(gaps.mean()), "interval": interval}
    return difference
