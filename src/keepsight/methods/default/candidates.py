"""What one search finds: a score map, and the candidates at its peaks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.crop import Window
from keepsight.methods.default.colours import colours_in
from keepsight.methods.default.grid import Grid

Array = NDArray[np.float32]

_SAME_OBJECT = 0.35  # the overlap from which a cell's box counts as being on an object
_MOST_PEAKS = 4


@dataclass(eq=False)
class Candidate:
    """A box that may be the target."""

    scores: ScoreMap
    crop_box: Box
    odds: float  # the network's, against "not here"
    share: float  # of the belief, which is low beside a distractor
    response: float  # the online filter's
    cell: int

    @cached_property
    def box(self) -> Box:
        """In the frame."""
        return self.scores.window.to_frame(self.crop_box)

    @cached_property
    def colours(self) -> NDArray[np.float64]:
        return colours_in(self.scores.pixels, self.crop_box)

    @property
    def log_odds(self) -> float:
        return math.log(self.odds)

    @property
    def probability(self) -> float:
        """The network's own."""
        return self.share * self.odds / (1 + self.odds)


@dataclass(eq=False)
class ScoreMap:
    """The network's answer for each cell of one crop."""

    window: Window
    grid: Grid
    pixels: Array
    odds: Array
    boxes: Array  # centre and size in the crop
    features: Array  # the online filter's
    filter: Array  # its weights for the peak
    prior: Array  # how likely the target is to have moved to each cell
    detail: Array | None = None  # the finer map of a model that refines its boxes

    def best(self, expected: Box, size_penalty: float, blocked: Sequence[Box] = ()) -> Candidate:
        """The likeliest candidate of about the expected size, on none of the blocked objects."""
        odds, last = self._odds_without(blocked), self.window.to_crop(expected)
        belief = odds * self.prior
        change = np.abs(np.log(self.boxes[:, 2] / last.width))
        change += np.abs(np.log(self.boxes[:, 3] / last.height))
        return self._candidate(
            int((belief * np.exp(change * -size_penalty)).argmax()), odds, belief
        )

    def peaks(self, least_odds: float, blocked: Sequence[Box]) -> Iterator[Candidate]:
        """Separate candidates anywhere in the crop, the strongest first."""
        odds = self._odds_without(blocked)
        for _ in range(_MOST_PEAKS):
            cell = int(odds.argmax())
            if odds[cell] < least_odds / 2:
                return
            peak = self._candidate(cell, odds, odds)
            if peak.odds >= least_odds:
                yield peak
            odds = odds * self._free_of(peak.crop_box)
            odds[self.grid.neighbours[cell]] = 0

    @property
    def region(self) -> Box:
        """The part of the frame that the crop shows."""
        return self.window.to_frame(Box(0, 0, self.window.side, self.window.side))

    def is_alone(self, candidate: Candidate, least_odds: float) -> bool:
        """A quick test that no peak of these odds lies apart from the candidate."""
        return bool(self.odds @ self.grid.outside[candidate.cell] < least_odds)

    def shows(self, box: Box, margin: float = 0.0) -> bool:
        """Whether the box's centre is at least `margin` of its own size inside the crop."""
        inside = self.window.to_crop(box)
        half = self.window.side / 2
        return max(abs(value - half) for value in inside.centre) < half - margin * inside.size

    def _candidate(self, cell: int, odds: Array, belief: Array) -> Candidate:
        """The mean over the 3x3 cells around this one, weighted by their odds."""
        near = self.grid.neighbours[cell]
        votes = odds[near] + np.float32(1e-20)
        total = float(votes.sum())
        box = Box.around(*(votes @ self.boxes[near] / total).tolist())
        share = min(1.0, float(belief[near].sum()) / (float(belief.sum()) + 1e-30))
        response = float(votes @ self.features[near] @ self.filter) / total
        return Candidate(self, box, total, share, response, cell)

    def _odds_without(self, blocked: Sequence[Box]) -> Array:
        odds = self.odds
        for box in blocked:
            if self.shows(box, -1):
                odds = odds * self._free_of(self.window.to_crop(box))
        return odds

    def _free_of(self, box: Box) -> NDArray[np.bool_]:
        """Which cells' boxes are not on this one."""
        x, y, width, height = box
        low, high, areas = self._corners
        shared = np.minimum(high, [[x + width], [y + height]]) - np.maximum(low, [[x], [y]])
        common = np.maximum(shared[0], 0) * shared[1]
        return common * (1 + 1 / _SAME_OBJECT) <= areas + width * height

    @cached_property
    def _corners(self) -> tuple[Array, Array, Array]:
        centres, sizes = self.boxes.T[:2], self.boxes.T[2:]
        return centres - sizes / 2, centres + sizes / 2, sizes[0] * sizes[1]
