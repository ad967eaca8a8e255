"""Scenes stacked into tensors. A batch depends only on its seed, so a run resumes exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from keepsight.training.library import Library
from keepsight.training.scenes import Framing, Scene, Shot

_PROPS = 7


class Batch(NamedTuple):
    """Searches 2i and 2i + 1 belong to template i."""

    templates: Tensor
    template_sizes: Tensor
    searches: Tensor
    boxes: Tensor  # centre and size
    present: Tensor
    taught: Tensor  # corner and size of the box that an online filter learns from each search


def make_batch(
    framing: Framing, frame_gap: int, library: Library, pairs: int, seed: Sequence[int]
) -> Batch:
    rng = np.random.default_rng(seed)
    shelves = [library.shelf(rng) for _ in range(_PROPS)]
    props = [shelf.view(rng, shelf.track(rng)) for shelf in shelves]
    templates, searches = [], []
    for _ in range(pairs // 2):
        template, *later = Scene(rng, library, props, framing, frame_gap).shots()
        templates.append(template)
        searches += later

    return Batch(
        templates=_stack(templates),
        template_sizes=torch.tensor([shot.box[2:] for shot in templates], dtype=torch.float32),
        searches=_stack(searches),
        boxes=torch.tensor([(*s.box.centre, *s.box[2:]) for s in searches], dtype=torch.float32),
        present=torch.tensor([shot.present for shot in searches], dtype=torch.float32),
        taught=torch.tensor([shot.taught for shot in searches], dtype=torch.float32),
    )


def _stack(shots: list[Shot]) -> Tensor:
    crops = torch.stack([shot.pixels for shot in shots])
    return crops.contiguous(memory_format=torch.channels_last)
