"""Videos: a file, or a folder of pictures."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.frame import FrameConverter
from keepsight.errors import DamagedVideoError, InputError
from keepsight.media.pictures import colour_pixels, is_picture, list_pictures, open_picture


class VideoFrame(NamedTuple):
    number: int  # from 0, in display order; a damaged frame's number is skipped
    time: float | None  # seconds from the first frame; None for pictures
    pixels: NDArray[np.uint8]  # (height, width, 3), BGR


class Video(ABC):
    """Frames as a player shows them, decoded one at a time. Each iteration starts anew.

    Damaged frames are left out, and `DamagedVideoError` is raised after the last good one.
    """

    files: Sequence[Path] = ()
    count: int | None = None  # as the file states it: good for a progress bar, and not exact
    rate = Fraction(30)
    pixel_aspect = Fraction(1)

    @abstractmethod
    def numbered(self) -> Iterator[VideoFrame]:
        """Each frame with its number and time."""

    @abstractmethod
    def length(self) -> int:
        """How many frames there are, counted without decoding them."""

    def timed(self) -> Iterator[tuple[float | None, NDArray[np.uint8]]]:
        return ((frame.time, frame.pixels) for frame in self.numbered())

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (frame.pixels for frame in self.numbered())


class Pictures(Video):
    def __init__(self, files: Sequence[Path]) -> None:
        self.files, self.count = files, len(files)

    def length(self) -> int:
        return len(self.files)

    def numbered(self) -> Iterator[VideoFrame]:
        convert, faults = FrameConverter("rgb"), []
        for number, path in enumerate(self.files):
            try:
                pixels = colour_pixels(open_picture(path), convert, "BGR")
            except InputError as error:
                faults.append(str(error))
            else:
                yield VideoFrame(number, None, pixels)
        if faults:
            more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
            raise DamagedVideoError(faults[0] + more)


def read_video(path: str | os.PathLike[str]) -> Video:
    """Open a video file, or a folder of pictures in natural order.

    Raises:
        InputError: when there is no such video, or it cannot be read.
    """
    path = Path(path)
    if path.is_dir():
        if not (files := list_pictures(path)):
            raise InputError(f"the folder {path} holds no pictures")
        return Pictures(files)
    if not path.is_file():
        raise InputError(f"there is no video file or folder at {path}")
    if is_picture(path):
        return Pictures([path])
    # Imported late: PyAV before OpenCV's GUI build makes the user's `imshow` hang.
    from keepsight.media.decoding import VideoFile

    return VideoFile(path)
