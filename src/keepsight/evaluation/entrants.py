"""The trackers in an evaluation, and what tells one version of a tracker from another."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.tracker import TrackerConfig


class AnyTracker(Protocol):
    def update(self, frame: NDArray[np.uint8], /) -> Any:
        """A box, an object with a `box` and perhaps a `confidence` and a `status`, or None."""


Factory = Callable[[NDArray[np.uint8], Box], AnyTracker]


@dataclass(frozen=True)
class Entrant:
    """A tracker to evaluate: `create(frame, box)` starts it on a BGR frame.

    Finished runs are reused only for an equal `version`, and never without one.
    """

    create: Factory
    version: str | None = None

    @classmethod
    def of_method(
        cls,
        method: str = "default",
        *,
        device: str = "cpu",
        weights: str | os.PathLike[str] | None = None,
        settings: Any = None,
    ) -> Self:
        """One of our methods, with `Tracker`'s keywords, versioned by them and our source code."""
        config = TrackerConfig.of(method=method, device=device, weights=weights, settings=settings)
        # On the CPU, as the GPU may be on a cluster's workers only.
        replace(config, runtime=replace(config.runtime, device="cpu")).check()
        return cls(config, config.version())
