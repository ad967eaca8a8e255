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
    from keepsight.formats.export import export
    from keepsight.formats.track_file import Row, read_track
    from keepsight.jobs.batch import Outcome, batch
    from keepsight.jobs.doubts import doubtful
    from keepsight.jobs.importing import read_labels
    from keepsight.jobs.targets import Target
    from keepsight.jobs.track import track
    from keepsight.methods.default.settings import DefaultSettings
    from keepsight.methods.kcf.method import DCFSettings, KCFSettings
    from keepsight.methods.siamfc.method import CFNetSettings, SiamFCSettings
    from keepsight.methods.siamrpn.method import SiamRPNSettings
    from keepsight.methods.siamrpn_kalman.method import FusionSettings
    from keepsight.multi_tracker import MultiTracker
    from keepsight.tracker import Tracker
    from keepsight.video.opening import read_stream, read_video
    from keepsight.video.video import Video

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
    "MultiTracker",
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
    "doubtful",
    "evaluate",
    "export",
    "read_labels",
    "read_stream",
    "read_track",
    "read_video",
    "track",
]

# Each name is imported on first use, so that `keepsight --help` loads no numerical library.
_HOMES = {
    "Box": "core.box",
    "CFNetSettings": "methods.siamfc.method",
    "DCFSettings": "methods.kcf.method",
    "DamagedVideoError": "errors",
    "DefaultSettings": "methods.default.settings",
    "Entrant": "evaluation.entrants",
    "Estimate": "core.estimate",
    "FusionSettings": "methods.siamrpn_kalman.method",
    "InputError": "errors",
    "KCFSettings": "methods.kcf.method",
    "KalmanFilter": "core.kalman",
    "MultiTracker": "multi_tracker",
    "Opinion": "core.estimate",
    "Outcome": "jobs.batch",
    "Row": "formats.track_file",
    "SiamFCSettings": "methods.siamfc.method",
    "SiamRPNSettings": "methods.siamrpn.method",
    "Status": "core.estimate",
    "Target": "jobs.targets",
    "Tracker": "tracker",
    "Video": "video.video",
    "batch": "jobs.batch",
    "doubtful": "jobs.doubts",
    "evaluate": "evaluation.evaluate",
    "export": "formats.export",
    "read_labels": "jobs.importing",
    "read_stream": "video.opening",
    "read_track": "formats.track_file",
    "read_video": "video.opening",
    "track": "jobs.track",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'keepsight' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"keepsight.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
