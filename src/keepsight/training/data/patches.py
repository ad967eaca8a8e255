"""Batches for multi-domain pre-training: patches on and off the target of one video."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from keepsight.core.box import Box, overlap
from keepsight.core.crop import Window, crop
from keepsight.core.frame import Frame
from keepsight.training.data.training_set import TrainingSet

_FRAMES = 8
_POSITIVE_FROM, _NEGATIVE_UP_TO = 0.7, 0.5


class Patches(NamedTuple):
    pixels: Tensor
    labels: Tensor  # 1 on the target
    video: Tensor  # its place in `TrainingSet.videos`


def make_patches(
    side: int, target: float, training_set: TrainingSet, count: int, seed: Sequence[int]
) -> Patches:
    """A quarter are positive, so 128 give MDNet's 32 and 96."""
    rng = np.random.default_rng(seed)
    video = training_set.video(rng)
    views = [training_set.videos[video].view(rng) for _ in range(_FRAMES)]
    frames = [Frame(view.pixels.permute(1, 2, 0).byte().numpy(), (0, 1, 2)) for view in views]
    labels = np.arange(count) < max(1, count // 4)
    patches = []
    for index, positive in enumerate(labels.tolist()):
        box = sample_box(rng, Box.bounding(views[index % _FRAMES].outline), positive=positive)
        patches.append(crop(frames[index % _FRAMES], Window.around(box, target, side)))
    pixels = torch.from_numpy(np.stack(patches)).contiguous(memory_format=torch.channels_last)
    return Patches(pixels, torch.from_numpy(labels).long(), torch.tensor(video))


def sample_box(rng: Generator, truth: Box, *, positive: bool) -> Box:
    """A box that overlaps the truth enough to be positive, or little enough to be negative."""
    shift, growth = (0.1, 0.1) if positive else (0.6, 0.3)
    while True:
        sizes = np.multiply(truth[2:], rng.lognormal(0, growth, (16, 1)))
        centres = truth.centre + rng.normal(0, shift, (16, 2)) * truth[2:]
        boxes: NDArray[np.float64] = np.hstack([centres - sizes / 2, sizes])
        overlaps = overlap(boxes, truth)
        fits = overlaps >= _POSITIVE_FROM if positive else overlaps <= _NEGATIVE_UP_TO
        if fits.any():
            return Box(*boxes[fits.argmax()].tolist())
