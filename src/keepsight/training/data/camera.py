"""What light and cameras do to a picture."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional


def random_gain(rng: Generator, brightness: float, tint: float) -> Tensor:
    """A factor for each colour, (3, 1, 1)."""
    logs = rng.normal(0, brightness) + rng.normal(0, tint, (3, 1, 1))
    return torch.from_numpy(np.exp(logs, dtype=np.float32))


@dataclass(frozen=True)
class Camera:
    """What the frames of one scene have in common."""

    saturation: float
    contrast: float
    gain: Tensor
    resolution: float  # the footage's pixels for each pixel of the crop
    noise: float
    flicker: float  # how much the light changes from frame to frame
    exposure_swing: float = 0.0  # the most that the log of a frame's exposure may differ

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(
            saturation=0 if rng.random() < 0.1 else rng.uniform(0.5, 1.15),
            contrast=rng.uniform(0.35, 0.8) if rng.random() < 0.25 else rng.uniform(0.8, 1.1),
            gain=random_gain(rng, 0.2, 0.05) * (0.45 if rng.random() < 0.08 else 0.95),
            resolution=rng.uniform(0.25, 0.8) if rng.random() < 0.3 else 1,
            noise=rng.uniform(1, 7) if rng.random() < 0.4 else 0,
            flicker=rng.uniform(1, 2.2) if rng.random() < 0.25 else rng.uniform(0, 0.7),
        )

    def shoot(self, rng: Generator, canvas: Tensor, *, shake: float) -> Tensor:
        """The canvas as this camera records it. `shake` is the chance of motion blur."""
        side = canvas.shape[1]
        if rng.random() < shake:
            canvas = _smear(rng, canvas)
        if self.resolution < 1:
            small = round(side * min(1, self.resolution * rng.lognormal(0, 0.2)))
            canvas = functional.interpolate(canvas[None], small, mode="bilinear", antialias=True)[0]

        tint = 0.06 * self.flicker if self.saturation else 0
        gain = self.gain if self.saturation else self.gain.mean()
        gain = gain * random_gain(rng, 0.22 * self.flicker, tint)
        if self.exposure_swing:
            gain = gain * math.exp(rng.uniform(-self.exposure_swing, self.exposure_swing))
        contrast = self.contrast * rng.lognormal(0, 0.12 * self.flicker)
        colours = torch.eye(3) * self.saturation + (1 - self.saturation) / 3
        canvas = (colours * gain[:, 0] * contrast @ canvas.flatten(1)).view(canvas.shape)
        canvas += gain * (1 - contrast) * 110
        if self.flicker > 1:
            canvas *= _shadows(rng, canvas.shape[1])
        if self.noise:
            start = int(rng.integers(canvas.numel()))
            grain = _grain(side)[start : start + canvas.numel()].view(canvas.shape)
            canvas.add_(grain if self.saturation else grain[0], alpha=self.noise)
        if canvas.shape[1] != side:
            canvas = functional.interpolate(canvas[None], side, mode="bilinear")[0]
        return canvas.clamp_(0, 255)


def _smear(rng: Generator, canvas: Tensor) -> Tensor:
    side, angle, length = canvas.shape[1], rng.uniform(0, np.pi), rng.uniform(1, 8)
    padded = functional.pad(canvas, (8, 8, 8, 8), mode="replicate")
    steps = np.linspace(-length, length, 3 + int(length))
    total = torch.zeros_like(canvas)
    for x, y in np.rint(8 + steps[:, None] * (np.cos(angle), np.sin(angle))).astype(int).tolist():
        total += padded[:, y : y + side, x : x + side]
    return total.div_(len(steps))


def _shadows(rng: Generator, side: int) -> Tensor:
    patches = torch.from_numpy(rng.lognormal(0, 0.25, (1, 1, 5, 5))).float()
    return functional.interpolate(patches, side, mode="bilinear")[0]


@cache
def _grain(side: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal(6 * side**2, np.float32))
