"""The trackers in an evaluation, and what tells one version of a tracker from another."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from keepsight.core.box import Box
from keepsight.methods import find_method
from keepsight.tracker import Tracker, resolve_settings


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
        weights: str | os.PathLike[str] | None = None,
        settings: Any = None,
    ) -> Self:
        """One of our methods, versioned by its settings, its weights and our source code."""
        settings = resolve_settings(method, settings)
        path = Path(weights).absolute() if weights else find_method(method).weights
        create = partial(Tracker, method=method, weights=path, settings=settings)
        create(np.zeros((64, 64, 3), np.uint8), Box(16, 16, 32, 32))  # bad weights fail once, here
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path else None
        return cls(create, repr((method, settings, content, source_digest())))


@cache
def source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
