"""The frames that the page shows."""

import io
from contextlib import ExitStack, suppress
from threading import Lock

from PIL import ExifTags, Image

from keepsight.errors import InputError
from keepsight.video.pictures import read_picture
from keepsight.video.seeking import FrameCache
from keepsight.video.video import Outline, Pictures, Video, VideoFrame

_JPEG_QUALITY = 90
_MOST_REDUCTION = 16


class Overtaken(Exception):
    """A prefetch was cancelled for a frame that is needed now."""


class Frames:
    """A video's frames by number, from one shared decoder. Any thread may call it."""

    def __init__(self, video: Video) -> None:
        self._video, self._stack = video, ExitStack()
        # Read now, as it needs no index, and shows whether anything decodes.
        self.first = frame if (frame := next(video.numbered())).number == 0 else None
        self._cache: FrameCache | None = None
        self._decoding, self._indexing = Lock(), Lock()
        self._needed: set[object] = set()

    def outline(self) -> Outline:
        with self._indexing:
            return self._video.outline()

    def get(self, number: int, *, ahead: bool = False) -> VideoFrame | None:
        """A frame, or None if it is missing or damaged. `ahead` marks a prefetch."""
        if not 0 <= number < len((outline := self.outline()).times):
            return None
        request = object()
        if not ahead:
            self._needed.add(request)
        try:
            with self._decoding:
                if self._cache is None:
                    seek = self._stack.enter_context(self._video.seeker())
                    self._cache = FrameCache(outline, seek)
                frame = self._cache.get(number, lambda: ahead and bool(self._needed))
                if frame is None and ahead:
                    raise Overtaken
                return frame
        finally:
            self._needed.discard(request)

    def close(self) -> None:
        with self._decoding:
            self._cache = None
            self._stack.close()


def as_jpeg(frame: VideoFrame, reduction: int) -> bytes:
    """The frame, with each side divided by `reduction` and rounded up."""
    size, content = frame.pixels.shape[1::-1], io.BytesIO()
    picture = Image.frombytes("RGB", size, frame.pixels.data, "raw", "BGR")
    if reduction > 1:
        picture = picture.reduce(min(reduction, _MOST_REDUCTION))
    picture.save(content, "JPEG", quality=_JPEG_QUALITY)
    return content.getvalue()


def odd_picture(video: Video) -> str | None:
    """A sentence on the first picture of a folder whose size differs, if there is one.

    Only one picture is decoded for each size and orientation that the headers state.
    """
    seen, first = set(), None
    for path in video.files if isinstance(video, Pictures) else ():
        # A picture that does not decode is a damaged frame, which tracking passes over.
        with suppress(InputError, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            with Image.open(path) as picture:  # PNG's own `getexif` would decode it
                header = picture.size, Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
            if header not in seen:
                size = "{1}x{0}".format(*read_picture(path).shape)
                if size != (first := first or size):
                    return f"{path} is {size}, but the pictures before it are {first}"
                seen.add(header)
    return None
