"""Scenes stacked into tensors. A batch depends only on its seed, so a run resumes exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from keepsight.core.crop import PADDING
from keepsight.training.data.camera import random_gain
from keepsight.training.data.scenes import Framing, Scene
from keepsight.training.data.training_set import TrainingSet

_PROPS = 7


class Batch(NamedTuple):
    """Searches 2i and 2i + 1 belong to template i."""

    templates: Tensor
    template_sizes: Tensor
    searches: Tensor
    boxes: Tensor  # centre and size
    present: Tensor
    taught: Tensor  # corner and size of the box that an online filter learns from each search

    def echo(self, seed: Sequence[int]) -> Batch:
        """The same scenes in a mirror, each with other contrasts in its three colours."""
        rng, side = np.random.default_rng(seed), self.searches.shape[-1]
        gains = torch.stack([random_gain(rng, 0.1, 0.05) for _ in self.templates])
        boxes, taught = self.boxes.clone(), self.taught.clone()
        boxes[:, 0] = side - boxes[:, 0]
        taught[:, 0] = side - taught[:, 0] - taught[:, 2]
        templates, searches = (
            crops.flip(3).mul_(gain).clamp_(-PADDING, 255 - PADDING)
            for crops, gain in (
                (self.templates, gains),
                (self.searches, gains.repeat_interleave(2, 0)),
            )
        )
        return self._replace(templates=templates, searches=searches, boxes=boxes, taught=taught)


def make_batch(
    framing: Framing, frame_gap: int, training_set: TrainingSet, pairs: int, seed: Sequence[int]
) -> Batch:
    rng = np.random.default_rng(seed)
    sources = [training_set.source(rng) for _ in range(_PROPS)]
    props = [source.view(rng, source.track(rng)) for source in sources]
    templates, searches = [], []
    for _ in range(pairs // 2):
        template, *later = Scene(rng, training_set, props, framing, frame_gap).shots()
        templates.append(template)
        searches += later

    return Batch(
        templates=torch.stack([shot.pixels for shot in templates]),
        template_sizes=torch.tensor([shot.box[2:] for shot in templates], dtype=torch.float32),
        searches=torch.stack([shot.pixels for shot in searches]),
        boxes=torch.tensor([(*s.box.centre, *s.box[2:]) for s in searches], dtype=torch.float32),
        present=torch.tensor([shot.present for shot in searches], dtype=torch.float32),
        taught=torch.tensor([shot.taught for shot in searches], dtype=torch.float32),
    )
