"""`siamfc` and `cfnet`: one embedding for template and search, correlated at three scales."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box
from keepsight.core.correlation import Maps, Regression, hann_window
from keepsight.core.crop import Window, crop, middle
from keepsight.core.estimate import Estimate, Presence, logistic
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.core.settings import check_positive, check_shares, check_within
from keepsight.methods import Method

SIAMFC_WEIGHTS = Path(__file__).with_name("siamfc.keepsight")
CFNET_WEIGHTS = SIAMFC_WEIGHTS.with_stem("cfnet")

_SMALLEST, _LARGEST = 0.2, 5.0  # of the first box
_UPSAMPLING = 8  # the response is interpolated to this many points a cell


@dataclass(frozen=True)
class SiamFCSettings:
    """docs/methods.md explains each setting."""

    scale_step: float = 1.0575
    scale_penalty: float = 0.978
    scale_rate: float = 0.52
    scale_every: int = 2
    window: float = 0.26
    tracking_above: float = 0.4
    lost_after: int = 20

    def __post_init__(self) -> None:
        check_within(self, scale_step=(1, 2))
        check_shares(self, "scale_penalty", "scale_rate", "window", "tracking_above")
        check_positive(self, "scale_every", "lost_after")


@dataclass(frozen=True)
class CFNetSettings(SiamFCSettings):
    template_rate: float = 0.02
    learn_every: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shares(self, "template_rate")
        check_positive(self, "learn_every")


class SiamFCMethod:
    """Correlates the first frame's template with a search region at each scale."""

    _NAME = "siamfc"

    def __init__(self, frame: Frame, box: Box, settings: SiamFCSettings, runtime: Runtime) -> None:
        self._model = model = load_model(self._NAME, runtime)
        self._side, self._kept = int(model.number("side")), int(model.number("kept"))
        self._target, self._stride = model.number("target"), model.number("stride")
        self._embed = model.graph("embed").expect(
            {"crop": [1, 3, self._side, self._side]}, {"features": [1, None, None, None]}
        )
        features = self._embed.outputs["features"]
        self._score = model.graph("score").expect(
            {"features": features, "kernel": [*features[:2], self._kept, self._kept]},
            {"logits": [1, None, None]},
        )
        self._settings, self._first, self._box, self._scale = settings, box, box, 1.0
        self._bounds, self._updates = Bounds(frame, box), 0
        self._presence = Presence(settings.tracking_above, settings.lost_after)
        self._kernel = self._template(frame)

    def update(self, frame: Frame, step: float) -> Estimate:
        settings = self._settings
        self._updates += 1
        scales = 1 if self._updates % settings.scale_every else 3
        factors = (1, 1 / settings.scale_step, settings.scale_step)[:scales]
        coarse = np.concatenate(
            [self._score(self._features(frame, factor), self._kernel)[0] for factor in factors]
        )
        upsample, window = _interpolation(coarse.shape[1])
        responses = upsample @ coarse @ upsample.T
        peaks = responses.max((1, 2))
        heights = peaks - coarse.min()
        heights[1:] *= settings.scale_penalty
        best = int(heights.argmax())

        response = responses[best] - responses[best].min()
        windowed = (
            response / (response.sum() + 1e-9) * (1 - settings.window) + window * settings.window
        )
        row, column = divmod(int(windowed.argmax()), len(windowed))
        confidence = logistic(responses[best, row, column])

        pixels = self._stride / _UPSAMPLING * self._box.size * factors[best] / self._target
        x, y = np.add(
            self._box.centre, np.subtract((column, row), len(windowed) // 2) * pixels
        ).tolist()
        self._scale *= 1 + settings.scale_rate * (factors[best] - 1)
        self._scale = min(max(self._scale, _SMALLEST), _LARGEST)
        self._box = self._bounds.around(x, y, *(side * self._scale for side in self._first[2:]))
        return Estimate(self._box, confidence, self._presence.judge(confidence))

    def _features(self, frame: Frame, factor: float = 1.0) -> Maps:
        window = Window.around(self._box, self._target / factor, self._side)
        return self._embed(crop(frame, window)[None])[0]

    def _template(self, frame: Frame) -> Maps:
        kernel = middle(self._features(frame), self._kept)
        return kernel / np.float32(kernel.size)


class CFNetMethod(SiamFCMethod):
    """SiamFC whose template is a running average of correlation filters."""

    _NAME = "cfnet"
    _settings: CFNetSettings
    _template_age = 0

    def update(self, frame: Frame, step: float) -> Estimate:
        estimate, settings = super().update(frame, step), self._settings
        self._template_age += 1
        if (
            self._template_age >= settings.learn_every
            and estimate.confidence >= settings.tracking_above
        ):
            self._kernel += settings.template_rate * (self._template(frame) - self._kernel)
            self._template_age = 0
        return estimate

    def _template(self, frame: Frame) -> Maps:
        features, number = self._features(frame)[0], self._model.number
        # The layer's error is a mean over cells and the regression's is a sum, so scale lambda.
        ridge = number("ridge") * features[0].size
        regression = _regression(features.shape[1:], number("sigma"), ridge)
        learned = regression.solve(regression.transform(features))
        return middle(regression.weights(learned)[None], self._kept).copy()


_regression = cache(Regression)


@cache
def _interpolation(cells: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The matrix that interpolates a line of cells bicubically, and a Hann window of sum 1."""
    points, margin = (cells - 1) * _UPSAMPLING + 1, 0.5 - 0.5 / _UPSAMPLING
    picture = Image.fromarray(np.eye(cells, dtype=np.float32))
    upsample = picture.resize(
        (cells, points), Image.Resampling.BICUBIC, (0, margin, cells, cells - margin)
    )
    window = hann_window((points, points))
    return np.asarray(upsample), window / window.sum()


OFFERED = {
    "siamfc": Method(SiamFCMethod, SiamFCSettings(), SIAMFC_WEIGHTS),
    "cfnet": Method(CFNetMethod, CFNetSettings(), CFNET_WEIGHTS),
}
