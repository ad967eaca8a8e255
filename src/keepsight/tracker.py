"""`Tracker`: checks the user's input, and hands it to a method."""

import copy
import hashlib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self, SupportsFloat, cast

import numpy as np

from keepsight.core.box import Box
from keepsight.core.clock import Clock
from keepsight.core.estimate import Estimate
from keepsight.core.frame import Frame, FrameConverter, Picture
from keepsight.core.runtime import Runtime
from keepsight.core.settings import changed
from keepsight.core.taken import Taken
from keepsight.errors import InputError
from keepsight.files import source_digest
from keepsight.methods import IdentityTracker, MethodTracker, find_method


class Claim(NamedTuple):
    """How strongly a tracker holds its best candidate, and what finishes its update."""

    strength: float
    settle: Callable[[Taken], Estimate]


class Tracker:
    """Follows one object from the box that it has in `frame`.

    A copy or a pickle is an independent tracker that goes on identically, with the same network.

    Args:
        frame: a PIL image, or a uint8 or uint16 array that is gray or has 3 or 4 channels.
        box: x, y, width and height, in pixels from the top left.
        method: the tracking method's name.
        threads: how many threads the network may use.
        device: where it runs: "cpu", or "cuda" or "cuda:N" with ONNX Runtime's GPU build.
        weights: a model file from `keepsight train`, in place of the bundled one.
        channels: the order of colours in arrays, "bgr" as in OpenCV or "rgb".
        settings: the method's settings object, or a mapping of those to change.

    Raises:
        InputError: when any of these cannot be used.
    """

    def __init__(
        self,
        frame: Picture,
        box: Iterable[SupportsFloat],
        *,
        method: str = "default",
        threads: int = 1,
        device: str = "cpu",
        weights: str | os.PathLike[str] | None = None,
        channels: str = "bgr",
        settings: Any = None,
    ) -> None:
        config = TrackerConfig.of(
            method=method, threads=threads, device=device, weights=weights, settings=settings
        )
        self._set_up(config, frame, box, channels)

    def _set_up(
        self,
        config: TrackerConfig,
        frame: Picture | Frame,
        box: Iterable[SupportsFloat],
        channels: str,
    ) -> None:
        self._config, self.settings = config, config.settings
        self._convert = FrameConverter(channels)
        first = self._converted(frame)
        self._size = first.width, first.height
        self._state: MethodTracker
        self._start(first, box)

    def update(self, frame: Picture | Frame, *, time: float | None = None) -> Estimate:
        """Find the target in the next frame. `time` is that frame's timestamp in seconds."""
        check_time(time)
        return self._state.update(self._checked(frame), self._step(time))

    @property
    def identity(self) -> IdentityTracker | None:
        """The method's state, if it keeps identities apart. It is for `MultiTracker` and jobs."""
        return cast(IdentityTracker, self._state) if hasattr(self._state, "claim") else None

    def claim(self, picture: Picture | Frame, time: float | None) -> Claim:
        """The first half of an update, for `MultiTracker` and jobs."""
        frame, state = self._checked(picture), cast(IdentityTracker, self._state)
        return Claim(state.claim(frame, self._step(time)), partial(state.settle, frame))

    def rewind(self, picture: Picture, box: Box) -> None:
        """Go back to an earlier frame and the estimate that it had, for a job's backward check."""
        cast(IdentityTracker, self._state).rewind(self._checked(picture), box)

    def correct(self, frame: Picture, box: Iterable[SupportsFloat]) -> Estimate:
        """Go on from this box, and learn the target's appearance anew from it."""
        return self._start(self._checked(frame), box)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _start(self, frame: Frame, box: Iterable[SupportsFloat]) -> Estimate:
        given = check_box(box, *self._size)
        start = find_method(self._config.method).start
        self._state = start(frame, given, self.settings, self._config.runtime)
        self._clock = Clock()
        return Estimate.given(given)

    def _step(self, time: float | None) -> float:
        return self._clock.step(None if time is None else float(time))

    def _converted(self, picture: Picture | Frame) -> Frame:
        return picture if isinstance(picture, Frame) else self._convert(picture)

    def _checked(self, picture: Picture | Frame) -> Frame:
        return check_size(self._converted(picture), self._size)


@dataclass(frozen=True)
class TrackerConfig:
    """A method, its frozen settings, and the model file and hardware that it runs with.

    Calling it starts a tracker.
    """

    method: str
    settings: Any
    runtime: Runtime

    @classmethod
    def of(
        cls,
        *,
        method: str = "default",
        threads: int = 1,
        device: str = "cpu",
        weights: str | os.PathLike[str] | None = None,
        settings: Any = None,
    ) -> Self:
        """The configuration for the public keywords, which `Tracker` documents."""
        bundled, defaults = find_method(method).weights, find_method(method).settings
        runtime = Runtime(bundled if weights is None else Path(weights).absolute(), threads, device)
        if not bundled and (weights is not None or device != "cpu"):
            raise InputError(f"{method} has no network, so it takes no weights and no GPU")
        if settings is None or isinstance(settings, Mapping):
            settings = changed(defaults, settings or {})
        elif type(settings) is not type(defaults):
            raise InputError(
                f"settings must be a {type(defaults).__name__} or a dict, not {settings!r}"
            )
        return cls(method, settings, runtime)

    def __call__(self, frame: Picture | Frame, box: Iterable[SupportsFloat]) -> Tracker:
        tracker = Tracker.__new__(Tracker)
        tracker._set_up(self, frame, box, "bgr")
        return tracker

    def check(self) -> None:
        """Fail now if no tracker would start, as with a damaged model or a missing GPU."""
        self(np.zeros((64, 64, 3), np.uint8), (16, 16, 32, 32))

    def version(self) -> str:
        """Text that changes with the settings, the weights, the device and our source code."""
        path, device = self.runtime.weights, self.runtime.device
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path else None
        return repr((self.method, device, self.settings, content, source_digest()))


def check_time(time: float | None) -> None:
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise InputError(f"time must be a number of seconds, not {time!r}")


def check_size(frame: Frame, size: tuple[int, int]) -> Frame:
    """The frame, if it has the first one's width and height."""
    if (frame.width, frame.height) != size:
        raise InputError(
            f"this frame is {frame.width}x{frame.height}, but the first was {size[0]}x{size[1]}"
        )
    return frame


def as_box(values: Iterable[SupportsFloat]) -> Box:
    try:
        if isinstance(values, str | bytes):
            raise TypeError
        return Box(*map(float, values))
    except TypeError, ValueError, OverflowError:
        shown = " ".join(repr(values).split())[:80]
        raise InputError(f"a box is four numbers (x, y, width, height), not {shown}") from None


def check_box(values: Iterable[SupportsFloat], width: int, height: int) -> Box:
    """The values as a box that can be tracked in a frame of this size."""
    box = as_box(values)
    if not all(map(math.isfinite, box)):
        fault = "has a value that is not a finite number"
    elif min(box.width, box.height) < 1:
        fault = "must be at least 1 pixel wide and high"
    elif not (-box.width < box.x < width and -box.height < box.y < height):
        fault = "lies wholly outside the frame"
    elif box.width > 10 * width or box.height > 10 * height:
        fault = "is over ten times as large as the frame"
    else:
        return box
    shown = ",".join(f"{value:g}" for value in box)
    raise InputError(f"the box {shown} {fault} (the frame is {width}x{height})")
