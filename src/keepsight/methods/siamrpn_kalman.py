"""`siamrpn-kalman`: the network's box and a Kalman filter's, each weighed by its confidence."""

from dataclasses import dataclass
from pathlib import Path

from keepsight.core.anchors import CROPS
from keepsight.core.bounds import Bounds
from keepsight.core.box import Box
from keepsight.core.crop import crop
from keepsight.core.estimate import Estimate, Opinion, Presence, Status
from keepsight.core.frame import Frame
from keepsight.core.motion import Motion
from keepsight.core.rotation import Protractor
from keepsight.core.settings import check_positive, check_shares
from keepsight.methods.siamrpn import Proposer, SiamRPNSettings, search_window


@dataclass(frozen=True)
class FusionSettings(SiamRPNSettings):
    """docs/methods.md explains each setting."""

    trust: float = 0.5
    noise: float = 6.0
    observe_above: float = 0.8
    sharp: float = 1.0
    doubt: float = 4.0
    fused: bool = False
    lead: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shares(self, "trust", "observe_above")
        check_positive(self, "noise")


class FusionMethod:
    def __init__(
        self, frame: Frame, box: Box, settings: FusionSettings, weights: Path | None, threads: int
    ) -> None:
        self._proposer = Proposer(frame, box, settings, weights, threads)
        self._settings, self._box, self._bounds = settings, box, Bounds(frame, box)
        self._presence = Presence(settings.tracking_above, settings.lost_after)
        self._motion = Motion(box, CROPS.target, settings.noise)
        window = search_window(box)
        self._protractor = Protractor(crop(frame, window), window.to_crop(box))

    def update(self, frame: Frame, step: float) -> Estimate:
        settings, motion = self._settings, self._motion
        motion.predict(step)
        predicted = self._bounds.around(*motion.centre, *self._box[2:])
        k2 = settings.trust * motion.record / (1 + motion.spread**2)
        # The search runs ahead of the last box as far as the predictions have earned.
        ahead = self._box.towards(predicted, min(1, settings.lead * motion.record))
        found, k1, window, pixels = self._proposer.propose(frame, ahead)
        k1 = k1**settings.sharp

        fused = found.towards(predicted, k2 / (k1 + k2 + 1e-12))  # equations 20 and 21
        self._box = self._bounds.around(*fused.centre, *fused[2:])

        if k1 >= settings.observe_above:
            angle = self._protractor.measure(pixels, window.to_crop(found).centre)
            motion.observe(self._box if settings.fused else found, angle, k1**-settings.doubt)
        status = self._presence.judge(k1)
        if status == Status.LOST:
            motion.stop_at(self._box)
        opinions = Opinion(found, k1), Opinion(predicted, k2)
        return Estimate(self._box, k1, status, motion.angle, *opinions)
