"""`siamrpn-kalman`: the network's box and a Kalman filter's, each weighed by its confidence."""

from dataclasses import dataclass

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box
from keepsight.core.crop import crop
from keepsight.core.estimate import Estimate, Opinion, Presence, Status
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.motion import Motion
from keepsight.core.runtime import Runtime
from keepsight.core.settings import check_shares, check_within
from keepsight.methods import Method
from keepsight.methods.siamrpn.anchors import SHARPNESS
from keepsight.methods.siamrpn.method import WEIGHTS, RegionProposer, SiamRPNSettings
from keepsight.methods.siamrpn_kalman.rotation import RotationEstimator

_LEAST_CERTAINTY = 0.5
_MEAN_SCORE_RATE = 0.02


@dataclass(frozen=True)
class FusionSettings(SiamRPNSettings):
    """docs/methods.md explains each setting."""

    trust: float = 0.9
    noise: float = 6.0
    observe_above: float = 0.9
    coast_above: float = 0.55

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shares(self, "trust", "observe_above", "coast_above")
        check_within(self, noise=(0.01, 1000))


class FusionMethod:
    """Fuses the proposal and the prediction. k1 and k2 are the paper's weights for the two."""

    def __init__(self, frame: Frame, box: Box, settings: FusionSettings, runtime: Runtime) -> None:
        model = load_model("siamrpn", runtime)
        self._proposer = RegionProposer(model, frame, box, settings)
        self._sharpness = model.number("sharpness", default=SHARPNESS)
        self._settings, self._box, self._bounds = settings, box, Bounds(frame, box)
        self._presence = Presence(settings.tracking_above, settings.lost_after)
        self._motion = Motion(box, self._proposer.crops.target, settings.noise)
        self._mean_score = self._level = 1.0  # the level is the last score over the running mean
        self._coasted, self._observed = 0, box
        window = self._proposer.window(box)
        self._rotation = RotationEstimator(crop(frame, window), window.to_crop(box))

    def update(self, frame: Frame, step: float) -> Estimate:
        settings, motion = self._settings, self._motion
        motion.predict(step)
        predicted = self._bounds.around(*motion.centre, *self._box[2:])
        k2 = settings.trust * motion.skill**2 / (1 + motion.spread**2)
        # Move the search towards the prediction, the further the higher the prediction skill.
        ahead = self._box.towards(predicted, motion.skill**2)
        certainty = max(_LEAST_CERTAINTY, self._level**3 / (1 + (motion.reach / 0.4) ** 2))
        found, score, window, pixels = self._proposer.propose(frame, ahead, certainty)
        # Scores are nearly all close to 1, so k1 falls steeply below this target's mean score.
        level = self._level = min(1.0, score / (self._mean_score + 1e-12))
        k1 = max(score * level**self._sharpness, 1e-12)

        fused = found.towards(predicted, k2 / (k1 + k2))  # equations 20 and 21
        self._box = self._bounds.around(*fused.centre, *fused[2:])

        status = self._presence.judge(score)
        # Hysteresis: it takes a higher score to stop coasting, or the occluder would be tracked.
        threshold = (1 + settings.observe_above) / 2 if self._coasted else settings.observe_above
        coasting = level < threshold and motion.skill >= settings.coast_above
        self._coasted = self._coasted + 1 if coasting else 0
        if status == Status.LOST or self._coasted > settings.lost_after:
            if coasting:  # the target did not reappear, so go back to its last observation
                self._box = self._observed
            motion.stop_at(self._box)
        elif not coasting:
            self._observed = self._box
            self._mean_score += _MEAN_SCORE_RATE * (score - self._mean_score)
            angle = self._rotation.measure(pixels, window.to_crop(found).centre)
            motion.observe(found, angle)
        opinions = Opinion(found, k1), Opinion(predicted, k2)
        return Estimate(self._box, score, status, motion.angle, *opinions)


OFFERED = {"siamrpn-kalman": Method(FusionMethod, FusionSettings(), WEIGHTS)}
