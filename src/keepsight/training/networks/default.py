"""The `default` method's network and loss. docs/architecture.md describes it."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.core.box import Box
from keepsight.core.crop import Crops
from keepsight.methods.default.grid import STRIDE, Grid
from keepsight.training.data.batches import Batch
from keepsight.training.data.scenes import Framing
from keepsight.training.networks.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone
from keepsight.training.networks.base import Network, Pass
from keepsight.training.networks.boxes import generalised_overlap, mean_where
from keepsight.training.networks.layers import Block, unit

WIDTH = 96
_COARSE_KEY, _FINE_KEY, FILTER_CHANNELS = 64, 32, 64


class Template(NamedTuple):
    """All that the search needs to know of the first frame."""

    coarse_keys: Tensor  # (batch, cells + 3, channels): each cell, inside, outside, centre
    fine_keys: Tensor  # (batch, points, channels): points that are fixed relative to the box
    values: Tensor  # (batch, cells + 3, width): each key's looks and its place in the box
    gate: Tensor  # (batch, width, 1, 1)
    size: Tensor  # (batch, 1, 2): the box's width and height in the crop


def _rows(maps: Tensor) -> Tensor:
    """(batch, channels, height, width) as (batch, cells, channels)."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def _maps(rows: Tensor, like: Tensor) -> Tensor:
    return rows.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2)


def _normalise(rows: Tensor) -> Tensor:
    """Centre each row and give it length 1; layer norm does that in one quick operation."""
    channels = rows.shape[-1]
    return functional.layer_norm(rows, [channels], rows.new_full([channels], channels**-0.5))


def _lattice(steps: Tensor) -> Tensor:
    """Every (x, y) with both from `steps`, row by row."""
    return torch.cartesian_prod(steps, steps).flip(1)


class DefaultNetwork(Network):
    """Matches a template in a search crop, and gives a score and a box for each cell."""

    backbone: Backbone
    template_cells: Tensor
    box_points: Tensor

    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__()
        self.grid = grid = Grid()
        # Tracking mostly uses the smaller searches, and so does training.
        self.framings = [
            Framing(Crops(grid.template, each.search, grid.target), reach=0.5 * each.search - 19)
            for each in (grid, grid.narrow, grid.narrow.narrow, grid.narrow)
        ]
        points = _lattice(torch.linspace(-0.5, 0.5, 6))
        for name, constant in {
            "template_cells": _lattice(torch.arange(0.5, grid.template, STRIDE))
            - grid.template / 2,
            "box_points": points[points.abs().sum(1) < 0.99],  # a 6x6 lattice less its corners
        }.items():
            self.register_buffer(name, constant, persistent=False)

        self.backbone = Backbone(pretrained=pretrained)
        self.merge_fine = nn.Conv2d(FINE_CHANNELS, WIDTH, 2, 2, bias=False)
        self.merge_coarse = nn.Conv2d(COARSE_CHANNELS, WIDTH, 1)
        self.coarse_key = nn.Conv2d(WIDTH, _COARSE_KEY, 1)
        self.fine_key = nn.Conv2d(FINE_CHANNELS, _FINE_KEY, 1)
        self.fine_context = nn.Conv2d(WIDTH, _FINE_KEY, 1, bias=False)

        self.place = nn.Sequential(nn.Linear(5, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.value = nn.Linear(WIDTH, WIDTH, bias=False)
        self.modulation = nn.Linear(WIDTH + 2, 2 * WIDTH)
        self.sharpness = nn.Parameter(torch.tensor(2.0))

        self.mix = unit(WIDTH, WIDTH)
        self.mix_coarse = unit(len(self.template_cells) + 3, WIDTH)
        self.mix_fine = nn.Sequential(
            nn.Conv2d(len(self.box_points), WIDTH, 2, 2, bias=False), nn.BatchNorm2d(WIDTH)
        )
        self.trunk = nn.Sequential(*(Block(WIDTH, 160) for _ in range(4)), nn.ReLU())
        self.box = nn.Conv2d(WIDTH, 4, 1)
        nn.init.zeros_(self.box.weight)

        self.filter_features = nn.Sequential(Block(WIDTH, WIDTH), unit(WIDTH, FILTER_CHANNELS))
        self.log_ridge = nn.Parameter(torch.tensor(-0.5))
        self.score_trunk = nn.Conv2d(WIDTH, 48, 1)
        self.score_filter = unit(2, 48, 3)
        self.score = nn.Sequential(nn.ReLU(), Block(48, 96), nn.ReLU(), nn.Conv2d(48, 1, 1))

    def _embed(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, coarse = self.backbone(crops)
        looks = self._merge_coarse(coarse) + self.merge_fine(fine)
        context = functional.interpolate(self.fine_context(looks), scale_factor=2.0)
        return looks, self.coarse_key(looks), self.fine_key(fine) + context

    def _merge_coarse(self, coarse: Tensor) -> Tensor:
        """Standardising the weights, not the features, saves two passes over them."""
        assert self.merge_coarse.bias is not None
        weight = self.merge_coarse.weight / self.backbone.spread
        bias = self.merge_coarse.bias - (weight * self.backbone.mean).sum((1, 2, 3))
        return functional.conv2d(coarse, weight, bias)

    def template(self, crops: Tensor, size: Tensor) -> Template:
        """Describe the target at the centre of each crop, whose box is `size`, (batch, 2)."""
        looks, coarse, fine = self._embed(crops)
        looks, coarse, size = _rows(looks), _rows(coarse), size[:, None]
        cover = ((size / 2 - self.template_cells.abs()) / STRIDE + 0.5).clamp(0, 1)
        inside = cover[..., 0] * cover[..., 1]
        centre = (self.template_cells.square().sum(1) / -(STRIDE**2)).exp().expand_as(inside)
        pools = torch.stack([inside, 1 - inside, centre], 1) + 1e-4
        pools = pools / pools.sum(2, keepdim=True)

        # Fine cell i lies at pixel 8i + 0.5, which is 3.5 short of where grid_sample puts it.
        points = (self.box_points * size + 3.5) * (2 / self.grid.template)
        sampled = functional.grid_sample(fine, points[:, None], align_corners=False)

        place = [
            (self.template_cells / size).clamp(-1, 1) * 2,
            (self.template_cells / self.grid.target).expand_as(cover),
            inside[..., None],
        ]
        shape = (size[:, 0] / self.grid.target).log()
        summary = torch.cat([(pools[:, :1] @ looks)[:, 0], shape], 1)
        gate, shift = self.modulation(summary).chunk(2, 1)
        values = self.value(looks) + self.place(torch.cat(place, 2)) + shift[:, None]
        return Template(
            coarse_keys=_normalise(torch.cat([coarse, pools @ coarse], 1)),
            fine_keys=_normalise(_rows(sampled)),
            values=torch.cat([values, pools @ values], 1),
            gate=1 + gate.tanh()[..., None, None],
            size=size,
        )

    def search(self, crops: Tensor, template: Template) -> tuple[Tensor, Tensor, Tensor]:
        """The trunk's output, each cell's offset and size, and the online filter's features."""
        looks, coarse, fine = self._embed(crops)
        coarse_match = _normalise(_rows(coarse)) @ template.coarse_keys.mT
        fine_match = _normalise(_rows(fine)) @ template.fine_keys.mT
        attention = (coarse_match * self.sharpness.exp()).softmax(2)
        mixed = (
            self.mix(looks * template.gate)
            + self.mix_coarse(_maps(coarse_match, looks))
            + self.mix_fine(_maps(fine_match, fine))
            + _maps(attention @ template.values, looks)
        )
        trunk = self.trunk(mixed.relu())
        offset, growth = _rows(self.box(trunk)).chunk(2, 2)
        size = template.size * (growth / 2).clamp(-3, 3).exp()
        boxes = torch.cat([offset * STRIDE, size], 2)
        return trunk, boxes, _normalise(_rows(self.filter_features(looks)))

    def logits(self, trunk: Tensor, features: Tensor, weights: Tensor) -> Tensor:
        """Each cell's log odds against "not here", given the online filter's `weights`."""
        response = self.score_filter(_maps(features @ weights, trunk))
        return self.score(self.score_trunk(trunk) + response).flatten(1) * 2

    def solve_filter(self, features: Tensor, goals: Tensor) -> Tensor:
        """Ridge regression from features to goals, with the gradient passing through."""
        ridge = self.log_ridge.exp() * torch.eye(features.shape[2], device=features.device)
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            return torch.linalg.solve(features.mT @ features + ridge, features.mT @ goals)

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The score is the mean overlap of the best cell's box, where the target shows."""
        grid = replace(self.grid, search=batch.searches.shape[-1])
        anchors = batch.boxes.new_tensor(grid.anchors)
        goals = np.stack([grid.filter_goals(Box(*box)) for box in batch.taught.tolist()])

        template = self.template(batch.templates, batch.template_sizes)
        template = Template(*(part.repeat_interleave(2, 0) for part in template))
        trunk, boxes, features = self.search(batch.searches, template)
        boxes = boxes + anchors
        # Each of a scene's two frames is searched with the filter that the other one taught.
        weights = self.solve_filter(features, anchors.new_tensor(goals))
        logits = self.logits(trunk, features, weights.unflatten(0, (-1, 2)).flip(1).flatten(0, 1))

        truth, present = batch.boxes[:, None], batch.present[:, None]
        distance = ((anchors[:, :2] - truth[..., :2]) / STRIDE).square().sum(2)
        classes = torch.cat([(distance / -0.4).softmax(1) * present, 1 - present], 1)
        class_loss = functional.cross_entropy(functional.pad(logits, (0, 1)), classes)

        overlap, generalised = generalised_overlap(boxes, truth)
        centre_error = ((boxes[..., :2] - truth[..., :2]) / grid.target).abs().sum(2)
        size_error = (boxes[..., 2:] / truth[..., 2:]).log().abs().sum(2)
        cell_loss = 2 * (1 - generalised) + 2 * centre_error + size_error
        box_loss = mean_where(cell_loss, (distance / -0.8).softmax(1) * present)

        best = overlap.detach().gather(1, logits.argmax(1, keepdim=True))
        return class_loss + 1.5 * box_loss, mean_where(best, present)

    def passes(self) -> dict[str, Pass]:
        grid, parts = self.grid, [f"template_{name}" for name in Template._fields]
        first = (torch.zeros(1, 3, grid.template, grid.template), torch.full((1, 2), grid.target))
        later = (torch.zeros(1, 3, grid.search, grid.search), torch.zeros(FILTER_CHANNELS, 2))
        later += tuple(part.contiguous() for part in self.template(*first))  # type: ignore[assignment]

        def search(crop: Tensor, weights: Tensor, *template: Tensor) -> tuple[Tensor, ...]:
            trunk, boxes, features = self.search(crop, Template(*template))
            return self.logits(trunk, features, weights).clamp(-30, 30).exp(), boxes, features

        inputs, outputs = ["crop", "filter", *parts], ["odds", "boxes", "features"]
        return {
            "template": Pass(lambda *x: tuple(self.template(*x)), first, ["crop", "size"], parts),
            "search": Pass(search, later, inputs, outputs, any_side=True),
        }

    def description(self) -> dict[str, object]:
        ridge = self.log_ridge.exp().item()
        return {"grid": asdict(self.grid), "ridge": ridge, "filter_channels": FILTER_CHANNELS}
