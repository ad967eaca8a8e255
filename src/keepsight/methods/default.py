"""The `default` method: a Siamese network, with a filter that learns the target as it goes."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.core.crop import Window, crop
from keepsight.core.estimate import Estimate, Status
from keepsight.core.frame import Frame
from keepsight.core.grid import Grid
from keepsight.core.model import Graph, load_model
from keepsight.core.ridge import OnlineRidge
from keepsight.core.settings import check_positive, check_shares
from keepsight.errors import InputError

WEIGHTS = Path(__file__).with_name("weights") / "default.keepsight"

_FIRST_FRAME_SHARE = 0.25  # of what the filter knows
_SMALLEST_SIDE = 6.0
_THINNEST = 7.0  # a thinner box is stretched to this aspect, or the crop would hardly show it


@dataclass(frozen=True)
class DefaultSettings:
    """docs/tracking.md explains each setting."""

    window: float = 0.5
    size_penalty: float = 1.0
    size_rate: float = 0.5
    filter_rate: float = 0.08
    learn_every: int = 4
    learn_above: float = 0.6
    narrow_above: float = 0.5
    tracking_above: float = 0.3
    follow_above: float = 0.02
    lost_after: int = 20

    def __post_init__(self) -> None:
        check_positive(self, "window", "size_penalty", "learn_every", "lost_after")
        check_shares(self, "size_rate", "filter_rate")
        check_shares(self, "learn_above", "narrow_above", "tracking_above", "follow_above")


class _Search(NamedTuple):
    """One size of search."""

    grid: Grid
    graph: Graph
    nearness: NDArray[np.float32]  # how likely the target is to have moved to each cell


class _Sighting(NamedTuple):
    box: Box  # in the crop
    confidence: float
    window: Window
    grid: Grid
    features: NDArray[np.float32]


class DefaultMethod:
    def __init__(
        self, frame: Frame, box: Box, settings: DefaultSettings, weights: Path | None, threads: int
    ) -> None:
        model = load_model(weights or WEIGHTS, "default", threads)
        try:
            self._grid = grid = Grid(**model.description["grid"])
            ridge, channels = model.description["ridge"], model.description["filter_channels"]
        except (KeyError, TypeError) as error:
            raise InputError(f"the description in the model {weights} is damaged") from error
        self._narrow, self._wide = (
            _Search(
                each,
                model.graph("search", each.search),
                each.bump(each.search / 2, each.search / 2, settings.window * grid.target),
            )
            for each in (grid.narrow, grid)
        )
        given, box = box, _followed_part(box, frame)
        self._given = None if given == box else _unit_window(box).to_crop(given)
        self._settings, self._box = settings, box
        aspect = box.width / box.height
        self._stretch = aspect / min(max(aspect, 1 / _THINNEST), _THINNEST)
        self._easy, self._unlearnt, self._unseen = False, 0, 0
        self._smallest = np.minimum(box[2:], _SMALLEST_SIDE).tolist()
        self._largest = np.maximum(box[2:], (frame.width, frame.height)).tolist()

        window = self._window(grid.template)
        size = np.array([window.to_crop(box)[2:]], np.float32)
        self._template = model.graph("template")(crop(frame, window)[None], size)
        first = self._look(frame, self._wide, np.zeros((channels, 2), np.float32))
        goals = grid.filter_goals(first.window.to_crop(box))
        self._filter = OnlineRidge(first.features, goals, ridge, _FIRST_FRAME_SHARE)

    def update(self, frame: Frame) -> Estimate:
        settings = self._settings
        seen = self._look(frame, self._narrow if self._easy else self._wide, self._filter.weights)
        if self._easy and seen.confidence < settings.tracking_above:
            seen = self._look(frame, self._wide, self._filter.weights)
        found, confidence = seen.window.to_frame(seen.box), seen.confidence
        step = math.dist(seen.box.centre, [seen.window.side / 2] * 2) / self._grid.target
        self._easy = confidence >= settings.narrow_above and step < 0.4

        if confidence >= settings.follow_above:
            self._move(found, confidence, frame)
        self._unlearnt += 1
        if confidence >= settings.learn_above and self._unlearnt >= settings.learn_every:
            self._filter.learn(
                seen.features, seen.grid.filter_goals(seen.box), settings.filter_rate
            )
            self._unlearnt = 0

        self._unseen = 0 if confidence >= settings.tracking_above else self._unseen + 1
        hidden = Status.OCCLUDED if self._unseen <= settings.lost_after else Status.LOST
        box = _unit_window(self._box).to_frame(self._given) if self._given else self._box
        return Estimate(box, confidence, hidden if self._unseen else Status.TRACKING)

    def _window(self, side: int) -> Window:
        return Window.around(self._box, self._grid.target, side, self._stretch)

    def _look(self, frame: Frame, search: _Search, weights: NDArray[np.float32]) -> _Sighting:
        """The likeliest box, given where the target was and how large."""
        grid, settings = search.grid, self._settings
        window = self._window(grid.search)
        outputs = search.graph(crop(frame, window)[None], weights, *self._template)
        # For each cell: its odds against "not here", its box, and the filter's features.
        odds, boxes, features = (output[0] for output in outputs)

        belief = odds * search.nearness
        last = window.to_crop(self._box)
        change = np.abs(np.log(boxes[:, 2] / last.width)) + np.abs(
            np.log(boxes[:, 3] / last.height)
        )
        near = grid.neighbours[(belief * np.exp(change * -settings.size_penalty)).argmax()]
        votes = odds[near]
        total = float(votes.sum())
        box = Box.around(*(votes @ (boxes[near] + grid.anchors[near]) / total).tolist())
        share = min(1.0, float(belief[near].sum()) / (float(belief.sum()) + 1e-30))
        return _Sighting(box, share * total / (1 + total), window, grid, features)

    def _move(self, found: Box, confidence: float, frame: Frame) -> None:
        rate = self._settings.size_rate * confidence
        width, height = (
            min(max(old * math.pow(new / old, rate), low), high)
            for old, new, low, high in zip(
                self._box[2:], found[2:], self._smallest, self._largest, strict=True
            )
        )
        x, y = found.centre
        x = min(max(x, -width / 4), frame.width + width / 4)
        y = min(max(y, -height / 4), frame.height + height / 4)
        self._box = Box.around(x, y, width, height)


def _followed_part(box: Box, frame: Frame) -> Box:
    """A box that is mostly outside the frame is followed by the part inside, and moves with it."""
    corners = np.clip([box[:2], np.add(box[:2], box[2:])], 0, (frame.width, frame.height))
    inside = Box.bounding(corners)
    mostly_outside = inside.width * inside.height < 0.55 * box.width * box.height
    return inside if mostly_outside and min(inside[2:]) >= 1 else box


def _unit_window(box: Box) -> Window:
    """Coordinates in which the box runs from 0 to 1."""
    return Window(*box, side=1)
