"""The `Video` interface, and the videos that are made of pictures."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.frame import FrameConverter, Picture
from keepsight.errors import DamagedVideoError, InputError
from keepsight.video.pictures import colour_pixels, read_single


class VideoFrame(NamedTuple):
    number: int  # from 0, in display order; a damaged frame's number is skipped
    time: float | None  # seconds from the first frame; None for pictures
    pixels: NDArray[np.uint8]  # (height, width, 3), BGR


class LazyFrame(NamedTuple):
    """A decoded frame that is converted to BGR only on demand, as that often doubles its size."""

    number: int
    time: float | None
    pixels: Callable[[], NDArray[np.uint8]]

    def converted(self) -> VideoFrame:
        return VideoFrame(self.number, self.time, self.pixels())


Seek = Callable[[int], Iterator[LazyFrame]]
"""Gives the frames from this number on, after any earlier ones that it had to decode.

Each call ends the iterator of the call before.
"""


class Outline(NamedTuple):
    """What seeking needs to know of a whole video."""

    times: Sequence[float | None]  # of every frame, damaged ones too
    keyframes: Sequence[int]  # where decoding can begin; the first is 0
    size: tuple[int, int]  # width and height
    fault: str | None = None  # damage that shows without decoding, such as a missing end

    def keyframe_before(self, number: int) -> int:
        return self.keyframes[bisect_right(self.keyframes, number) - 1]


def undecoded(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
    return f"{len(numbers)} of its frames did not decode ({listed})"


class Video(ABC):
    """Frames as a player shows them, decoded one at a time. Each iteration starts anew.

    Damaged frames are left out, and `DamagedVideoError` is raised after the last good one.
    """

    name = "video"
    files: Sequence[Path] = ()
    live = False  # a camera or a stream, which can be read only forwards
    skips = False  # whether a gap in the numbers may be a skipped frame, and not a damaged one
    count: int | None = None  # as the file states it: good for a progress bar, and not exact
    rate = Fraction(30)
    pixel_aspect = Fraction(1)

    @abstractmethod
    def numbered(self) -> Iterator[VideoFrame]:
        """Each frame with its number and time."""

    def outline(self) -> Outline:
        """The times, keyframes and size. A file is indexed on the first call."""
        raise InputError(f"{self.name} can be read only forwards, from its first frame")

    def seeker(self) -> AbstractContextManager[Seek]:
        """Open a decoder that starts at any frame. Only a video with an outline has one."""
        raise NotImplementedError

    def length(self) -> int:
        """How many frames there are."""
        return len(self.outline().times)

    def timed(self) -> Iterator[tuple[float | None, NDArray[np.uint8]]]:
        return ((frame.time, frame.pixels) for frame in self.numbered())

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (frame.pixels for frame in self.numbered())


type Page = tuple[int, float | None, Callable[[], Picture]]
"""A frame's number and time, and what decodes it, before the next page is taken."""


class PictureVideo(Video):
    """A video whose frames Pillow decodes."""

    count: int
    fault: str | None = None  # damage that shows without decoding

    @abstractmethod
    def _pages(self, start: int) -> Iterator[Page]:
        """The pages from this number on, after any earlier ones that have to be decoded."""

    def length(self) -> int:
        return self.count

    def numbered(self) -> Iterator[VideoFrame]:
        faults = [self.fault] if self.fault else []
        yield from self._frames(0, faults)
        if faults:
            more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
            raise DamagedVideoError(faults[0] + more)

    def _frames(self, start: int, faults: list[str]) -> Iterator[VideoFrame]:
        for number, time, decode in self._pages(start):
            try:
                pixels = colour_pixels(decode(), self._convert, "BGR")
            except InputError as error:
                faults.append(str(error))
            else:
                yield VideoFrame(number, time, pixels)

    def outline(self) -> Outline:
        return self._outline

    @cached_property
    def _outline(self) -> Outline:
        height, width = next(iter(self)).shape[:2]
        return Outline([None] * self.count, range(self.count), (width, height), self.fault)

    @cached_property
    def _convert(self) -> FrameConverter:
        """The converter, once the first picture has set its contrast."""
        convert = FrameConverter("rgb")
        for _, _, decode in self._pages(0):
            with suppress(InputError):
                convert(decode())
                break
        return convert

    def seeker(self) -> AbstractContextManager[Seek]:
        def seek(start: int) -> Iterator[LazyFrame]:
            return (LazyFrame(n, time, pixels.copy) for n, time, pixels in self._frames(start, []))

        return nullcontext(seek)


class Pictures(PictureVideo):
    """Picture files, one a frame."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.files, self.count = files, len(files)
        if files:
            self.name = files[0].resolve().parent.name if len(files) > 1 else files[0].name

    def _pages(self, start: int) -> Iterator[Page]:
        for number in range(start, self.count):
            yield number, None, partial(read_single, self.files[number])
