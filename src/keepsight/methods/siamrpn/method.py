"""`siamrpn`: one-shot detection in a search region. See docs/siamrpn-kalman.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box, size_of
from keepsight.core.crop import Crops, Window, crop
from keepsight.core.estimate import Estimate, Presence
from keepsight.core.frame import Frame
from keepsight.core.model import Model, load_model
from keepsight.core.runtime import Runtime
from keepsight.core.settings import check_positive, check_shares
from keepsight.methods import Method
from keepsight.methods.siamrpn.anchors import CROPS, RATIOS, STRIDE, Centred, anchors, decode

WEIGHTS = Path(__file__).with_name("siamrpn.keepsight")


@dataclass(frozen=True)
class SiamRPNSettings:
    """docs/methods.md explains each setting."""

    penalty: float = 0.3
    window: float = 0.4
    size_rate: float = 0.15
    calibrate: bool = True
    tracking_above: float = 0.5
    lost_after: int = 20

    def __post_init__(self) -> None:
        check_shares(self, "penalty", "window", "size_rate", "tracking_above")
        check_positive(self, "lost_after")


class Proposal(NamedTuple):
    """The chosen box and its score, with the search region and crop that gave them."""

    box: Box
    score: float
    window: Window
    pixels: NDArray[np.float32]


class RegionProposer:
    """The region proposal network, with one target's template."""

    def __init__(self, model: Model, frame: Frame, box: Box, settings: SiamRPNSettings) -> None:
        template, search, target = (
            model.number("crops", name, default=size) for name, size in CROPS._asdict().items()
        )
        self.crops = crops = Crops(int(template), int(search), target)
        cells = (crops.search - crops.template) // STRIDE + 1
        count = len(RATIOS) * cells**2
        embed = model.graph("template").expect(
            {"crop": [1, 3, crops.template, crops.template]},
            {"class_kernels": [None] * 5, "offset_kernels": [None] * 5},
        )
        self._search = model.graph("search").expect(
            {"crop": [1, 3, crops.search, crops.search], **embed.outputs},
            {"scores": [1, count], "offsets": [1, count, 4]},
        )
        self._settings, self._anchors = settings, anchors(cells, crops.search)
        self._hann = np.tile(np.outer(*[np.hanning(cells)] * 2).ravel(), len(RATIOS)).astype("f4")
        self._kernels = embed(crop(frame, Window.around(box, target, crops.template))[None])
        # Calibrate the proposals' sizes on the first frame. A box that is always a little too
        # large would widen the next crop, and so grow without end.
        self._correction = np.ones(4, np.float32)
        if settings.calibrate:
            window = self.window(box)
            scores, boxes = self._proposals(crop(frame, window))
            votes = (scores * self._hann + 1e-3) ** 8
            self._correction[2:] = window.to_crop(box)[2:] / (votes @ boxes[:, 2:] / votes.sum())
            self._correction.clip(0.8, 1.25, out=self._correction)

    def window(self, box: Box) -> Window:
        """The search region around this box."""
        return Window.around(box, self.crops.target, self.crops.search)

    def _proposals(self, pixels: NDArray[np.float32]) -> tuple[NDArray[np.float32], Centred]:
        (scores,), (offsets,) = self._search(pixels[None], *self._kernels)
        return scores, decode(offsets, self._anchors) * self._correction

    def propose(self, frame: Frame, around: Box, certainty: float = 1.0) -> Proposal:
        """The best proposal near this box, with its change of size damped.

        With less `certainty` about where the target is, the Hann window counts for less.
        """
        settings, window = self._settings, self.window(around)
        pixels = crop(frame, window)
        (scores, boxes), last = self._proposals(pixels), window.to_crop(around)

        width, height = boxes[:, 2], boxes[:, 3]
        growth = size_of(width, height) / last.size
        stretch = width / height * (last.height / last.width)
        change = np.maximum(growth, 1 / growth) * np.maximum(stretch, 1 / stretch)
        penalised = scores * np.exp(-settings.penalty * (change - 1))
        share = settings.window * certainty
        best = (penalised * (1 - share) + self._hann * share).argmax()

        x, y, *size = boxes[best].tolist()
        rate = settings.size_rate * float(penalised[best])
        size = [old + rate * (new - old) for old, new in zip(last[2:], size, strict=True)]
        box = window.to_frame(Box.around(x, y, *size))
        return Proposal(box, float(scores[best]), window, pixels)


class SiamRPNMethod:
    """Takes the best proposal near the last box."""

    def __init__(self, frame: Frame, box: Box, settings: SiamRPNSettings, runtime: Runtime) -> None:
        self._proposer = RegionProposer(load_model("siamrpn", runtime), frame, box, settings)
        self._box, self._bounds = box, Bounds(frame, box)
        self._presence = Presence(settings.tracking_above, settings.lost_after)

    def update(self, frame: Frame, step: float) -> Estimate:
        found, score, _, _ = self._proposer.propose(frame, self._box)
        self._box = self._bounds.around(*found.centre, *found[2:])
        return Estimate(self._box, score, self._presence.judge(score))


OFFERED = {"siamrpn": Method(SiamRPNMethod, SiamRPNSettings(), WEIGHTS)}
