"""The frames that the page shows."""

from contextlib import ExitStack
from threading import Lock

from keepsight.video.seeking import FrameCache
from keepsight.video.video import Outline, Video, VideoFrame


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
