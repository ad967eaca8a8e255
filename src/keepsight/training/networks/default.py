"""The `default` method's network and loss. docs/architecture.md describes it."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.core.box import Box
from keepsight.core.crop import Crops
from keepsight.methods.default.confidence import COEFFICIENTS
from keepsight.methods.default.grid import SEARCH_SIDES, STRIDE, Grid
from keepsight.training.data.batches import Batch
from keepsight.training.data.scenes import Framing
from keepsight.training.networks.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone
from keepsight.training.networks.base import Network, Pass
from keepsight.training.networks.boxes import generalised_overlap, mean_where
from keepsight.training.networks.layers import Block, unit

WIDTH = 96
_COARSE_KEY, _FINE_KEY, FILTER_CHANNELS = 64, 32, 64


class TemplateFeatures(NamedTuple):
    """All that the search needs to know of the first frame."""

    coarse_keys: Tensor  # (batch, cells + 3, channels): each cell, inside, outside, centre
    fine_keys: Tensor  # (batch, points, channels): points that are fixed relative to the box
    values: Tensor  # (batch, cells + 3, width): each key's appearance and its place in the box
    gate: Tensor  # (batch, width, 1, 1)
    size: Tensor  # (batch, 1, 2): the box's width and height in the crop


class SearchMaps(NamedTuple):
    """What a search gives, for each cell unless it says otherwise."""

    trunk: Tensor
    boxes: Tensor  # the centre's offset from the cell, and the size
    features: Tensor  # the online filter's
    fine: Tensor  # the backbone's features at stride 8
    fine_match: Tensor  # at stride 8, the correlation with each of the template's points


def as_rows(maps: Tensor) -> Tensor:
    """(batch, channels, height, width) as (batch, cells, channels)."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def as_maps(rows: Tensor, like: Tensor) -> Tensor:
    return rows.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2)


def _normalise(rows: Tensor) -> Tensor:
    """Centre each row and give it length 1; layer norm does that in one quick operation."""
    channels = rows.shape[-1]
    return functional.layer_norm(rows, [channels], rows.new_full([channels], channels**-0.5))


def lattice(steps: Tensor) -> Tensor:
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
            Framing(Crops(grid.template, side, grid.target), reach=0.5 * side - 19)
            for side in map(SEARCH_SIDES.__getitem__, ("large", "middle", "small", "middle"))
        ]
        points = lattice(torch.linspace(-0.5, 0.5, 6))
        for name, constant in {
            "template_cells": lattice(torch.arange(0.5, grid.template, STRIDE)) - grid.template / 2,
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

    def _embed(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The appearance, the coarse and the fine keys, and the backbone's fine features."""
        fine, coarse = self.backbone(crops)
        appearance = self._merge_coarse(coarse) + self.merge_fine(fine)
        context = functional.interpolate(self.fine_context(appearance), scale_factor=2.0)
        return appearance, self.coarse_key(appearance), self.fine_key(fine) + context, fine

    def _merge_coarse(self, coarse: Tensor) -> Tensor:
        """Standardising the weights, not the features, saves two passes over them."""
        assert self.merge_coarse.bias is not None
        weight = self.merge_coarse.weight / self.backbone.spread
        bias = self.merge_coarse.bias - (weight * self.backbone.mean).sum((1, 2, 3))
        return functional.conv2d(coarse, weight, bias)

    def template(self, crops: Tensor, size: Tensor) -> TemplateFeatures:
        """Describe the target at the centre of each crop, whose box is `size`, (batch, 2)."""
        appearance, coarse, fine, _ = self._embed(crops)
        appearance, coarse, size = as_rows(appearance), as_rows(coarse), size[:, None]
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
        summary = torch.cat([(pools[:, :1] @ appearance)[:, 0], shape], 1)
        gate, shift = self.modulation(summary).chunk(2, 1)
        values = self.value(appearance) + self.place(torch.cat(place, 2)) + shift[:, None]
        return TemplateFeatures(
            coarse_keys=_normalise(torch.cat([coarse, pools @ coarse], 1)),
            fine_keys=_normalise(as_rows(sampled)),
            values=torch.cat([values, pools @ values], 1),
            gate=1 + gate.tanh()[..., None, None],
            size=size,
        )

    def search(self, crops: Tensor, template: TemplateFeatures) -> SearchMaps:
        appearance, coarse, fine, early = self._embed(crops)
        coarse_match = _normalise(as_rows(coarse)) @ template.coarse_keys.mT
        fine_match = as_maps(_normalise(as_rows(fine)) @ template.fine_keys.mT, fine)
        attention = (coarse_match * self.sharpness.exp()).softmax(2)
        mixed = (
            self.mix(appearance * template.gate)
            + self.mix_coarse(as_maps(coarse_match, appearance))
            + self.mix_fine(fine_match)
            + as_maps(attention @ template.values, appearance)
        )
        trunk = self.trunk(mixed.relu())
        offset, growth = as_rows(self.box(trunk)).chunk(2, 2)
        size = template.size * (growth / 2).clamp(-3, 3).exp()
        boxes = torch.cat([offset * STRIDE, size], 2)
        features = _normalise(as_rows(self.filter_features(appearance)))
        return SearchMaps(trunk, boxes, features, early, fine_match)

    def logits(self, trunk: Tensor, features: Tensor, weights: Tensor) -> Tensor:
        """Each cell's log odds against "not here", given the online filter's `weights`."""
        response = self.score_filter(as_maps(features @ weights, trunk))
        return self.score(self.score_trunk(trunk) + response).flatten(1) * 2

    def solve_filter(self, features: Tensor, goals: Tensor) -> Tensor:
        """Ridge regression from features to goals, with the gradient passing through."""
        ridge = self.log_ridge.exp() * torch.eye(features.shape[2], device=features.device)
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            return torch.linalg.solve(features.mT @ features + ridge, features.mT @ goals)

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The score is the mean overlap of the best cell's box, where the target shows."""
        template = self.template(batch.templates, batch.template_sizes)
        template = TemplateFeatures(*(part.repeat_interleave(2, 0) for part in template))
        loss, best = self.search_loss(batch, self.search(batch.searches, template))
        return loss, mean_where(generalised_overlap(best, batch.boxes)[0], batch.present)

    def search_loss(self, batch: Batch, maps: SearchMaps) -> tuple[Tensor, Tensor]:
        """The loss on every cell's score and box, and the best cell's box as centre and size."""
        grid = replace(self.grid, search=batch.searches.shape[-1])
        anchors = batch.boxes.new_tensor(grid.anchors)
        goals = np.stack([grid.filter_goals(Box(*box)) for box in batch.taught.tolist()])
        trunk, boxes, features = maps.trunk, maps.boxes + anchors, maps.features
        # Each of a scene's two frames is searched with the filter that the other one taught.
        weights = self.solve_filter(features, anchors.new_tensor(goals))
        logits = self.logits(trunk, features, weights.unflatten(0, (-1, 2)).flip(1).flatten(0, 1))

        truth, present = batch.boxes[:, None], batch.present[:, None]
        distance = ((anchors[:, :2] - truth[..., :2]) / STRIDE).square().sum(2)
        classes = torch.cat([(distance / -0.4).softmax(1) * present, 1 - present], 1)
        class_loss = functional.cross_entropy(functional.pad(logits, (0, 1)), classes)

        _, generalised = generalised_overlap(boxes, truth)
        centre_error = ((boxes[..., :2] - truth[..., :2]) / grid.target).abs().sum(2)
        size_error = (boxes[..., 2:] / truth[..., 2:]).log().abs().sum(2)
        cell_loss = 2 * (1 - generalised) + 2 * centre_error + size_error
        box_loss = mean_where(cell_loss, (distance / -0.8).softmax(1) * present)

        best = boxes.detach()[range(len(boxes)), logits.argmax(1)]
        return class_loss + 1.5 * box_loss, best

    def search_outputs(self, maps: SearchMaps, weights: Tensor) -> dict[str, Tensor]:
        """The search graph's outputs, by name."""
        odds = self.logits(maps.trunk, maps.features, weights).clamp(-30, 30).exp()
        return {"odds": odds, "boxes": maps.boxes, "features": maps.features}

    def passes(self) -> dict[str, Pass]:
        grid, parts = self.grid, [f"template_{name}" for name in TemplateFeatures._fields]
        first = (torch.zeros(1, 3, grid.template, grid.template), torch.full((1, 2), grid.target))
        later = (torch.zeros(1, 3, grid.search, grid.search), torch.zeros(FILTER_CHANNELS, 2))
        later += tuple(part.contiguous() for part in self.template(*first))  # type: ignore[assignment]

        def named(crop: Tensor, weights: Tensor, *template: Tensor) -> dict[str, Tensor]:
            return self.search_outputs(self.search(crop, TemplateFeatures(*template)), weights)

        inputs, outputs = ["crop", "filter", *parts], list(named(*later))
        return {
            "template": Pass(lambda *x: tuple(self.template(*x)), first, ["crop", "size"], parts),
            "search": Pass(
                lambda *x: tuple(named(*x).values()), later, inputs, outputs, side_step=STRIDE
            ),
        }

    def description(self) -> dict[str, object]:
        return {
            "grid": asdict(self.grid),
            "searches": SEARCH_SIDES,
            "ridge": self.log_ridge.exp().item(),
            "filter_channels": FILTER_CHANNELS,
            "confidence": COEFFICIENTS,
        }
