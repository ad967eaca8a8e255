"""`kcf` and `dcf`: a correlation filter on HOG, with a Gaussian kernel or a linear one."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box
from keepsight.core.correlation import (
    Kernel,
    Regression,
    Shape,
    Spectrum,
    gaussian_kernel,
    linear_kernel,
    shifts,
)
from keepsight.core.crop import Window, crop
from keepsight.core.estimate import Estimate, Presence
from keepsight.core.frame import Frame
from keepsight.core.runtime import Runtime
from keepsight.core.settings import check_positive, check_shares, check_within
from keepsight.methods import Method
from keepsight.methods.kcf.hog import CELL, hog
from keepsight.methods.kcf.peaks import peak_offset

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Lengths whose FFTs are quick.
_LENGTHS = np.array([n for n in range(6, 257) if 2**8 * 3**5 * 5**3 % n == 0])


@dataclass(frozen=True)
class DCFSettings:
    """docs/methods.md explains each setting."""

    context: float = 2.5
    cells: int = 28
    label_sigma: float = 0.1
    ridge: float = 1e-4
    rate: float = 0.02
    tracking_above: float = 0.2
    lost_after: int = 20

    def __post_init__(self) -> None:
        check_within(self, context=(1, 10), cells=(8, 128))
        check_positive(self, "label_sigma", "ridge", "lost_after")
        check_shares(self, "rate", "tracking_above")

    def kernel(self, values: int) -> Kernel:
        """The linear kernel over the number of values, so that one `ridge` suits both kernels."""
        return partial(_mean_product, values=values)


@dataclass(frozen=True)
class KCFSettings(DCFSettings):
    kernel_sigma: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "kernel_sigma")

    def kernel(self, values: int) -> Kernel:
        return partial(gaussian_kernel, sigma=self.kernel_sigma)


def _mean_product(x: Spectrum, z: Spectrum, shape: Shape, values: int) -> Spectrum:
    return linear_kernel(x, z, shape) / values


class FilterMethod:
    """Moves the box to the filter's peak, then updates the filter. The box keeps its size."""

    def __init__(self, frame: Frame, box: Box, settings: DCFSettings, runtime: Runtime) -> None:
        self._box, self._bounds, self._rate = box, Bounds(frame, box), settings.rate
        self._presence = Presence(settings.tracking_above, settings.lost_after)
        # The window is resampled to about `cells` squared, so every target costs the same.
        side = math.sqrt(box.width * box.height)
        self._cell = max(side * settings.context / settings.cells, CELL / 2)  # in the frame
        self._shape = rows, columns = tuple(
            int(_LENGTHS[np.abs(_LENGTHS - length * settings.context / self._cell).argmin()])
            for length in (box.height, box.width)
        )
        sigma = settings.label_sigma * side / self._cell
        kernel = settings.kernel(31 * rows * columns)
        self._regression = Regression(self._shape, sigma, settings.ridge, kernel)
        self._filter = self._regression.solve(self._features(frame))

    def update(self, frame: Frame, step: float) -> Estimate:
        regression, (rows, columns) = self._regression, self._shape
        response = regression.respond(self._filter, self._features(frame))
        row, column = divmod(int(response.argmax()), columns)
        confidence = min(max(float(response[row, column]), 0.0), 1.0)
        across, down = peak_offset(response, row, column)
        x, y = self._box.centre
        x += float(shifts(columns)[column] + across) * self._cell
        y += float(shifts(rows)[row] + down) * self._cell
        self._box = self._bounds.around(x, y, *self._box[2:])
        self._filter = self._filter.blended(regression.solve(self._features(frame)), self._rate)
        return Estimate(self._box, confidence, self._presence.judge(confidence))

    def _features(self, frame: Frame) -> Spectrum:
        (x, y), step = self._box.centre, self._cell / CELL
        height, width = (cells * CELL + 2 for cells in self._shape)
        window = Window(x - width * step / 2, y - height * step / 2, step, step, width, height)
        return self._regression.transform(hog(np.einsum("c,cyx->yx", _LUMA, crop(frame, window))))


OFFERED = {
    "dcf": Method(FilterMethod, DCFSettings(), None),
    "kcf": Method(FilterMethod, KCFSettings(), None),
}
