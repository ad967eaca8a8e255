"""A method with its settings: what starts each tracker of a job, and what says that it changed."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np

from keepsight.core.frame import Picture
from keepsight.methods import find_method
from keepsight.tracker import Tracker, resolve_settings


class Choice:
    """`Tracker`, with its keywords filled in."""

    def __init__(
        self,
        *,
        method: str = "default",
        threads: int = 1,
        device: str = "cpu",
        weights: str | os.PathLike[str] | None = None,
        settings: Any = None,
    ) -> None:
        self._options: dict[str, Any] = {
            "method": method,
            "threads": threads,
            "device": device,
            "weights": Path(weights).absolute() if weights else None,
            "settings": resolve_settings(method, settings),
        }

    def __call__(self, frame: Picture, box: Iterable[SupportsFloat]) -> Tracker:
        return Tracker(frame, box, **self._options)

    def check(self) -> None:
        """Fail now if no tracker would start."""
        self(np.zeros((64, 64, 3), np.uint8), (16, 16, 32, 32))

    def version(self) -> str:
        """Changes with the settings, the weights, the device and our source code."""
        method, device, settings = (self._options[key] for key in ("method", "device", "settings"))
        path = self._options["weights"] or find_method(method).weights
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path else None
        return repr((method, device, settings, content, source_digest()))


@cache
def source_digest() -> str:
    """Of the package's code and bundled models."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.keepsight")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
