"""One look for the target: the network, its template and its online filter."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.crop import Window, crop
from keepsight.core.frame import Frame
from keepsight.core.model import Model
from keepsight.core.runtime import Graph
from keepsight.methods.default.colours import colours_in
from keepsight.methods.default.grid import Grid
from keepsight.methods.default.ridge import OnlineRidge
from keepsight.methods.default.settings import DefaultSettings
from keepsight.methods.default.template import Template

_FIRST_FRAME_SHARE = 0.25  # of what the filter knows
_TEMPLATE_EVERY = 3  # of the filter's lessons
_THINNEST = 7.0  # a thinner box is stretched to this aspect, or the crop would hardly show it


class Search(NamedTuple):
    """One kind of look."""

    grid: Grid
    graph: Graph
    nearness: NDArray[np.float32]  # how likely the target is to have moved to each cell


@dataclass
class Sighting:
    box: Box  # in the crop
    odds: float  # against "not here"
    share: float  # of the belief, which is low beside a rival
    response: float  # the online filter's
    window: Window
    grid: Grid
    pixels: NDArray[np.float32]
    features: NDArray[np.float32]

    @cached_property
    def colours(self) -> NDArray[np.float64]:
        return colours_in(self.pixels, self.box)

    @cached_property
    def found(self) -> Box:
        """The box in the frame."""
        return self.window.to_frame(self.box)

    @property
    def log_odds(self) -> float:
        return min(max(math.log(self.odds), -6.0), 6.0)

    @property
    def strength(self) -> float:
        """The network's own probability."""
        return self.share * self.odds / (1 + self.odds)


class Searcher:
    def __init__(self, model: Model, frame: Frame, box: Box, settings: DefaultSettings) -> None:
        template, search = (int(model.number("grid", key)) for key in ("template", "search"))
        grid = Grid(template, search, model.number("grid", "target"))
        self.tight, self.narrow, self.wide = (
            Search(
                each,
                model.graph("search", each.search),
                each.bump(each.search / 2, each.search / 2, settings.window * grid.target),
            )
            for each in (grid.narrow.narrow, grid.narrow, grid)
        )
        self.anywhere = self.wide._replace(nearness=np.ones_like(self.wide.nearness))
        self._settings, aspect = settings, box.width / box.height
        self._stretch = aspect / min(max(aspect, 1 / _THINNEST), _THINNEST)

        self._template = Template(model.graph("template"), grid, self._stretch, frame, box)
        self._lessons = 0
        self._weights = np.zeros((int(model.number("filter_channels")), 2), np.float32)
        first = self.look(frame, self.wide, box)
        self.first = replace(first, box=first.window.to_crop(box))
        goals = grid.filter_goals(self.first.box)
        self._filter = OnlineRidge(first.features, goals, model.number("ridge"), _FIRST_FRAME_SHARE)
        self._weights = self._filter.weights

    def window(self, search: Search, box: Box, zoom: float = 1.0) -> Window:
        return Window.around(box, search.grid.target * zoom, search.grid.search, self._stretch)

    def look(self, frame: Frame, search: Search, around: Box, zoom: float = 1.0) -> Sighting:
        """The likeliest box, given where the target should be and how large."""
        grid, window = search.grid, self.window(search, around, zoom)
        pixels = crop(frame, window)
        # For each cell: its odds against "not here", its box, and the filter's features.
        (odds,), (boxes,), (features,) = search.graph(
            pixels[None], self._weights, *self._template.parts
        )

        belief, last = odds * search.nearness, window.to_crop(around)
        change = np.abs(np.log(boxes[:, 2] / last.width))
        change += np.abs(np.log(boxes[:, 3] / last.height))
        near = grid.neighbours[(belief * np.exp(change * -self._settings.size_penalty)).argmax()]
        votes = odds[near]
        total = float(votes.sum())
        box = Box.around(*(votes @ (boxes[near] + grid.anchors[near]) / total).tolist())
        share = min(1.0, float(belief[near].sum()) / (float(belief.sum()) + 1e-30))
        response = float(votes @ features[near] @ self._weights[:, 0]) / total
        return Sighting(box, total, share, response, window, grid, pixels, features)

    def learn(self, frame: Frame, seen: Sighting) -> None:
        goals = seen.grid.filter_goals(seen.box)
        self._filter.learn(seen.features, goals, self._settings.filter_rate)
        self._weights = self._filter.weights
        self._lessons += 1
        if self._settings.template_share and self._lessons % _TEMPLATE_EVERY == 0:
            self._template.learn(frame, seen.found, self._settings.template_share)
