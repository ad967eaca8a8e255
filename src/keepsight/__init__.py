"""Follow an object through a video from one box."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keepsight.core.box import Box
    from keepsight.core.estimate import Estimate, Opinion, Status
    from keepsight.core.kalman import KalmanFilter
    from keepsight.errors import DamagedVideoError, InputError
    from keepsight.evaluation.entrants import Entrant
    from keepsight.evaluation.evaluate import evaluate
    from keepsight.jobs.batch import Outcome, batch
    from keepsight.jobs.targets import Target
    from keepsight.jobs.track import track
    from keepsight.media.exports import export
    from keepsight.media.track_file import Row, read_track
    from keepsight.media.video import Video, read_stream, read_video
    from keepsight.methods.default import DefaultSettings
    from keepsight.methods.kcf import DCFSettings, KCFSettings
    from keepsight.methods.siamfc import CFNetSettings, SiamFCSettings
    from keepsight.methods.siamrpn import SiamRPNSettings
    from keepsight.methods.siamrpn_kalman import FusionSettings
    from keepsight.tracker import Tracker

__all__ = [
    "Box",
    "CFNetSettings",
    "DCFSettings",
    "DamagedVideoError",
    "DefaultSettings",
    "Entrant",
    "Estimate",
    "FusionSettings",
    "InputError",
    "KCFSettings",
    "KalmanFilter",
    "Opinion",
    "Outcome",
    "Row",
    "SiamFCSettings",
    "SiamRPNSettings",
    "Status",
    "Target",
    "Tracker",
    "Video",
    "batch",
    "evaluate",
    "export",
    "read_stream",
    "read_track",
    "read_video",
    "track",
]

# Each name is imported on first use, so that `keepsight --help` loads no numerical library.
_HOMES = {
    "Box": "core.box",
    "CFNetSettings": "methods.siamfc",
    "DCFSettings": "methods.kcf",
    "DamagedVideoError": "errors",
    "DefaultSettings": "methods.default",
    "Entrant": "evaluation.entrants",
    "Estimate": "core.estimate",
    "FusionSettings": "methods.siamrpn_kalman",
    "InputError": "errors",
    "KCFSettings": "methods.kcf",
    "KalmanFilter": "core.kalman",
    "Opinion": "core.estimate",
    "Outcome": "jobs.batch",
    "Row": "media.track_file",
    "SiamFCSettings": "methods.siamfc",
    "SiamRPNSettings": "methods.siamrpn",
    "Status": "core.estimate",
    "Target": "jobs.targets",
    "Tracker": "tracker",
    "Video": "media.video",
    "batch": "jobs.batch",
    "evaluate": "evaluation.evaluate",
    "export": "media.exports",
    "read_stream": "media.video",
    "read_track": "media.track_file",
    "read_video": "media.video",
    "track": "jobs.track",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'keepsight' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"keepsight.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
