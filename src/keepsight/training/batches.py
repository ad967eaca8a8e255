"""Scenes stacked into tensors. A batch depends only on its seed, so a run resumes exactly."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from keepsight.core.grid import Grid
from keepsight.training.library import Library
from keepsight.training.scenes import Scene, Shot

_PROPS = 7


class Batch(NamedTuple):
    """Searches 2i and 2i + 1 belong to template i."""

    templates: Tensor
    template_sizes: Tensor
    searches: Tensor
    boxes: Tensor  # centre and size
    present: Tensor
    filter_goals: Tensor
    anchors: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device, non_blocking=True) for part in self))


def make_batch(library: Library, grid: Grid, scenes: int, seed: Sequence[int]) -> Batch:
    rng = np.random.default_rng(seed)
    shelves = [library.shelf(rng) for _ in range(_PROPS)]
    props = [shelf.views(rng, shelf.track(rng), 1)[0] for shelf in shelves]
    templates, searches = [], []
    for _ in range(scenes):
        template, *later = Scene(rng, library, props, grid).shots()
        templates.append(template)
        searches += later

    return Batch(
        templates=_stack(templates),
        template_sizes=torch.tensor([shot.box[2:] for shot in templates], dtype=torch.float32),
        searches=_stack(searches),
        boxes=torch.tensor([(*s.box.centre, *s.box[2:]) for s in searches], dtype=torch.float32),
        present=torch.tensor([shot.present for shot in searches], dtype=torch.float32),
        filter_goals=torch.from_numpy(np.stack([grid.filter_goals(s.taught) for s in searches])),
        anchors=torch.from_numpy(grid.anchors),
    )


def _stack(shots: list[Shot]) -> Tensor:
    crops = torch.stack([shot.pixels for shot in shots])
    return crops.contiguous(memory_format=torch.channels_last)
