"""A tracker for the experiments of the got10k toolkit, which must be installed."""

from typing import Any

import numpy as np
from got10k.trackers import Tracker as Base
from numpy.typing import NDArray
from PIL import Image

from keepsight.tracker import Tracker


class Got10kTracker(Base):  # type: ignore[misc]
    """`options` go to `Tracker`. got10k reuses old results of the same `name`."""

    def __init__(self, name: str = "Keepsight", **options: Any) -> None:
        super().__init__(name, is_deterministic=True)
        self._options = options

    def init(self, image: Image.Image, box: NDArray[np.float64]) -> None:
        self._tracker = Tracker(image, box, **self._options)

    def update(self, image: Image.Image) -> NDArray[np.float64]:
        return np.array(self._tracker.update(image).box)
