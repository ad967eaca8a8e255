"""The trackers in an evaluation, and what tells one version of a tracker from another."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.tracker import TrackerConfig


class Updating(Protocol):
    def update(self, frame: NDArray[np.uint8], /) -> Any:
        """An object with a `box`, or the box itself, or None for no answer."""


Factory = Callable[[NDArray[np.uint8], Box], Updating]


@dataclass(frozen=True)
class Entrant:
    """`create(frame, box)` starts a tracker on a BGR frame.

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
        """One of our methods, versioned by its settings, its weights and our source code."""
        TrackerConfig.of(
            method=method, weights=weights, settings=settings
        ).check()  # bad weights fail once
        create = TrackerConfig.of(method=method, device=device, weights=weights, settings=settings)
        return cls(create, create.version())
