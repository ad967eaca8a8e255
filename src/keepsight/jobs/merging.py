"""One track from two: the frames between two boxes, tracked from each of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import overlap
from keepsight.core.estimate import Estimate
from keepsight.core.kalman import wrap

_AGREEMENT = 0.5  # overlap
_MISSED = 0.5  # what a side's confidence counts for, near a box of the user's that it missed


def merge(forward: Sequence[Estimate], backward: Sequence[Estimate]) -> list[Estimate]:
    """Both are in the order of the frames.

    Where the two agree their boxes are blended. Where they differ, a mean would be on neither
    object, so the forward one holds up to some frame, and the backward one from there on.
    """
    count, merged = len(forward), list[Estimate]()
    agree = _overlaps(forward, backward) >= _AGREEMENT
    for agreed, run in groupby(agree.tolist()):
        start = len(merged)
        stop = start + sum(1 for _ in run)
        ahead, behind = forward[start:stop], backward[start:stop]
        if agreed:
            shares = ((index + 1) / (count + 1) for index in range(start, stop))
            merged += map(_blend, ahead, behind, shares, strict=False)
        else:
            cut = _best_cut(ahead, behind, start == 0, stop == count)
            merged += [*ahead[:cut], *behind[cut:]]
    return merged


def turn_between(forward: Sequence[Estimate], backward: Sequence[Estimate]) -> float:
    """How far the target turned from one box to the other, as seen where the sides agree best."""
    best = int(_overlaps(forward, backward).argmax())
    return (forward[best].angle or 0.0) - (backward[best].angle or 0.0)


def turned(estimate: Estimate, degrees: float) -> Estimate:
    if estimate.angle is None or not degrees:
        return estimate
    return replace(estimate, angle=wrap(estimate.angle + degrees))


def _overlaps(forward: Sequence[Estimate], backward: Sequence[Estimate]) -> NDArray[np.float64]:
    return overlap([each.box for each in forward], [each.box for each in backward])


def _blend(ahead: Estimate, behind: Estimate, share: float) -> Estimate:
    """Each counts by its confidence, and by how near its own box is."""
    first, second = (1 - share) * (ahead.confidence + 1e-6), share * (behind.confidence + 1e-6)
    box = ahead.box.towards(behind.box, second / (first + second))
    return replace(max(ahead, behind, key=lambda each: each.confidence), box=box)


def _best_cut(
    ahead: Sequence[Estimate], behind: Sequence[Estimate], at_first: bool, at_last: bool
) -> int:
    """The change of sides that keeps the most confidence.

    A side that differs from the other beside the other's box has missed that box, and may be
    sure of a look-alike.
    """
    along = np.linspace(0, 1, len(ahead) + 2)[1:-1]
    first, second = (
        np.array([each.confidence for each in side]) + 1e-6 for side in (ahead, behind)
    )
    if at_last:
        first *= _MISSED ** (along if at_first else 1)
    if at_first:
        second *= _MISSED ** (1 - along if at_last else 1)
    return int(np.append(0, np.cumsum(first - second)).argmax())
