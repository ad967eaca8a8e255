"""The tracking methods, by name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate
from keepsight.core.frame import Frame
from keepsight.errors import InputError
from keepsight.methods import default


class Following(Protocol):
    """One target's state. Frames and boxes reach it already checked."""

    def update(self, frame: Frame) -> Estimate: ...


class Method(NamedTuple):
    start: Callable[[Frame, Box, Any, Path | None, int], Following]
    settings: Any  # the defaults, a frozen dataclass
    weights: Path | None  # the bundled model


METHODS = {"default": Method(default.DefaultMethod, default.DefaultSettings(), default.WEIGHTS)}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]
