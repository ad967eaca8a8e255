"""Searching a crop for the target, with the network, its template and its online filter."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keepsight.core.box import Box
from keepsight.core.crop import Window, crop
from keepsight.core.frame import Frame
from keepsight.core.model import Model
from keepsight.core.runtime import Graph
from keepsight.methods.default.candidates import Array, Candidate, ScoreMap
from keepsight.methods.default.grid import SEARCH_SIDES, Grid, shared
from keepsight.methods.default.ridge import OnlineRidge
from keepsight.methods.default.settings import DefaultSettings
from keepsight.methods.default.template import Template
from keepsight.methods.default.tiles import Tiles

_FIRST_FRAME_SHARE = 0.25  # of what the filter knows
_TEMPLATE_EVERY = 3  # of the filter's updates
_TILE_ZOOM = 0.75  # a tile shows the target smaller, and so covers more
_TILE_STEP = 0.8  # of a tile's side
_THINNEST = 7.0  # a thinner box is stretched to this aspect, or the crop would hardly show it


class SearchSize(NamedTuple):
    grid: Grid
    graph: Graph
    prior: Array  # how likely the target is to have moved to each cell


class Searcher:
    """One target's appearance model. `first` is the given box, as a candidate."""

    def __init__(self, model: Model, frame: Frame, box: Box, settings: DefaultSettings) -> None:
        self._settings, aspect = settings, box.width / box.height
        self._stretch = aspect / min(max(aspect, 1 / _THINNEST), _THINNEST)
        grid = Grid(int(model.number("grid", "template")), target=model.number("grid", "target"))
        self._template = Template(model.graph("template"), grid, self._stretch, frame, box)
        self._weights = np.zeros((int(model.number("filter_channels")), 2), np.float32)
        self._refiners: dict[int, Graph] = {}
        self.small, self.middle, self.large = (
            self._size(
                model, replace(grid, search=int(model.number("searches", key, default=side)))
            )
            for key, side in SEARCH_SIDES.items()
        )
        self.anywhere = self.large._replace(prior=np.ones_like(self.large.prior))

        scores = self.search(frame, self.large, box)
        best = scores.best(box, settings.size_penalty)
        self.first = replace(best, crop_box=scores.window.to_crop(box))
        goals, ridge = scores.grid.filter_goals(self.first.crop_box), model.number("ridge")
        self._filter = OnlineRidge(scores.features, goals, ridge, _FIRST_FRAME_SHARE)
        self._weights, self._updates = self._filter.weights, 0

    def _size(self, model: Model, grid: Grid) -> SearchSize:
        side, cells = grid.search, grid.cells**2
        outputs: dict[str, list[int | None]]
        outputs = {"odds": [1, cells], "boxes": [1, cells, 4], "features": [1, cells, None]}
        refine = model.graph("refine", side // 8) if model.has("refine") else None
        graph = model.graph("search", side).expect(
            {"crop": [1, 3, side, side], "filter": self._weights.shape, **self._template.shapes},
            {**outputs, "detail": refine.inputs.get("detail", ())} if refine else outputs,
        )
        if refine:
            self._refiners[side] = refine.expect(
                {"detail": [1, None, None, None], "box": [1, 1, 4]},
                {"refined": [1, 1, 4], "overlap": [1, 1]},
            )
        sigma = self._settings.window * grid.target
        return SearchSize(shared(grid), graph, grid.bump(side / 2, side / 2, sigma))

    def tiles(self, frame: Frame, box: Box) -> Tiles:
        """Tiles that cover the frame, for a target of this size and last place."""
        tile = self._window(self.anywhere, box, _TILE_ZOOM)
        side = tile.side * _TILE_STEP
        return Tiles(frame, box, tile.across * side, tile.down * side)

    def search_tile(self, frame: Frame, tile: Box) -> ScoreMap:
        return self.search(frame, self.anywhere, tile, _TILE_ZOOM)

    def _window(self, size: SearchSize, box: Box, zoom: float) -> Window:
        return Window.around(box, size.grid.target * zoom, size.grid.search, self._stretch)

    def search(self, frame: Frame, size: SearchSize, around: Box, zoom: float = 1.0) -> ScoreMap:
        """Search the crop that is centred on this box. A zoom under 1 covers more of the frame."""
        window = self._window(size, around, zoom)
        pixels = crop(frame, window)
        (odds,), (boxes,), (features,), *detail = size.graph(
            pixels[None], self._weights, *self._template.parts
        )
        boxes += size.grid.anchors
        peak = self._weights[:, 0]
        return ScoreMap(window, size.grid, pixels, odds, boxes, features, peak, size.prior, *detail)

    def refined(self, target: Candidate) -> Candidate:
        """With the box of the model's second stage, if it has one."""
        scores, box = target.scores, target.crop_box
        if scores.detail is None:
            return target
        rough = np.array([[[*box.centre, *box[2:]]]], np.float32)
        boxes, _ = self._refiners[scores.grid.search](scores.detail, rough)
        return replace(target, crop_box=Box.around(*boxes[0, 0].tolist()))

    def update(self, frame: Frame, target: Candidate) -> None:
        """Learn from this candidate: the filter always, and the template now and then."""
        goals = target.scores.grid.filter_goals(target.crop_box)
        self._filter.update(target.scores.features, goals, self._settings.filter_rate)
        self._weights = self._filter.weights
        self._updates += 1
        if self._settings.template_share and self._updates % _TEMPLATE_EVERY == 0:
            self._template.update(frame, target.box, self._settings.template_share)
