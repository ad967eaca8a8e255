"""The tracking methods, by name."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from keepsight.errors import InputError

if TYPE_CHECKING:  # so that `--help` can list the methods without loading NumPy
    from keepsight.core.box import Box
    from keepsight.core.estimate import Estimate
    from keepsight.core.frame import Frame
    from keepsight.core.runtime import Runtime
    from keepsight.core.taken import Taken

METHODS = {
    "default": "default",
    "siamrpn": "siamrpn",
    "siamrpn-kalman": "siamrpn_kalman",
    "siamfc": "siamfc",
    "cfnet": "siamfc",
    "dcf": "kcf",
    "kcf": "kcf",
}
"""Each method's package, whose `method.py` has it by name in `OFFERED`."""


class MethodTracker(Protocol):
    """One target's state. Frames and boxes reach it already checked."""

    def update(self, frame: Frame, step: float) -> Estimate:
        """`step` is the time since the last frame, in nominal frames."""


class IdentityTracker(MethodTracker, Protocol):
    """A method that keeps identities apart. Its update has two halves, and can be checked."""

    alarm: bool  # whether the last frame was one in which it may have slipped

    def claim(self, frame: Frame, step: float) -> float:
        """Search, and say how strong the claim on the best candidate is."""

    def settle(self, frame: Frame, taken: Taken) -> Estimate:
        """Finish the update, on none of the taken boxes."""

    def meet(self) -> None:
        """Note that another target's box has crossed this one's, in the last frame."""

    def confirm(self) -> None:
        """Drop any doubt, because a check has passed."""

    def distrust(self) -> None:
        """Hold a grave doubt, because a check has failed."""

    def rewind(self, frame: Frame, box: Box) -> None:
        """Go on from this box in an earlier frame, with all that has been learnt."""


class Method(NamedTuple):
    start: Callable[[Frame, Box, Any, Runtime], MethodTracker]
    settings: Any  # the defaults, a frozen dataclass
    weights: Path | None  # the bundled model


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return import_module(f"keepsight.methods.{METHODS[name]}.method").OFFERED[name]
