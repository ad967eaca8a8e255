"""Reading a part of a video, forwards or backwards, and single frames in any order."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import takewhile

from keepsight.errors import DamagedVideoError
from keepsight.video.video import LazyFrame, Outline, Seek, Video, VideoFrame, undecoded

_BUFFER_BYTES = 384 << 20  # 129 frames of 1080p, so a keyframe every 250 costs only two passes
_SHORTEST_CHUNK = 16  # frames; each chunk that is read backwards costs a seek
_NEAR = 12  # frames; within this, a request counts as a step and not as a jump


def read_range(video: Video, frames: range) -> Iterator[VideoFrame]:
    """These frames, as far as the video has them. The range's step is 1 or -1.

    Raises:
        DamagedVideoError: after the last good frame, if any of them did not decode.
    """
    expected, missing = frames.start, list[int]()
    from_start = frames.start == 0 and frames.step == 1  # which needs no index
    for frame in video.numbered() if from_start else _read_by_seeking(video, frames):
        if not video.skips:
            missing += (n for n in range(expected, frame.number, frames.step) if n in frames)
        expected = frame.number + frames.step
        if frame.number in frames:
            yield frame
        if from_start and expected >= frames.stop:
            break
    fault = None
    if not from_start:
        times, _, _, whole_fault = video.outline()
        missing += range(expected, min(frames.stop, len(times)), frames.step)
        fault = whole_fault if max(frames[0], frames[-1]) >= len(times) - 1 else None
    if missing:
        lost = f"{video.name} is damaged: {undecoded(sorted(missing))}"
        fault = f"{lost}; {fault}" if fault else lost
    if fault:
        raise DamagedVideoError(fault)


def _read_by_seeking(video: Video, frames: range) -> Iterator[VideoFrame]:
    outline = video.outline()
    with video.seeker() as seek:
        if frames.step == 1:
            yield from map(LazyFrame.converted, _between(seek, frames.start, frames.stop))
            return
        # Frames decode only forwards, so one chunk is buffered at a time, the last first.
        stop = min(frames.start + 1, len(outline.times))
        while stop > frames[-1]:
            keyframe = outline.keyframe_before(max(stop - _SHORTEST_CHUNK, 0))
            start = max(keyframe, stop - _capacity(outline), frames[-1])
            chunk = list(_between(seek, start, stop))
            while chunk:
                yield chunk.pop().converted()
            stop = start


def _between(seek: Seek, start: int, stop: int) -> Iterator[LazyFrame]:
    for frame in takewhile(lambda frame: frame.number < stop, seek(start)):
        if frame.number >= start:
            yield frame
        if frame.number == stop - 1:
            return


def _capacity(outline: Outline) -> int:
    """How many frames fit the buffer. Most decoders take a byte and a half for a pixel."""
    return min(max(2, _BUFFER_BYTES * 2 // (3 * outline.size[0] * outline.size[1])), 1000)


class FrameCache:
    """Frames in any order, and quickly when each is near the one before. For one thread."""

    def __init__(self, outline: Outline, seek: Seek, most: int = 96) -> None:
        self._outline, self._seek, self._most = outline, seek, min(most, _capacity(outline))
        self._cached: OrderedDict[int, LazyFrame] = OrderedDict()
        self._frames: Iterator[LazyFrame] = iter(())
        # `_frames` gives every frame from `_start` on, and has come as far as `_position`.
        self._start = self._position = self._asked = -2 * _NEAR

    def get(self, number: int, cancelled: Callable[[], bool] = bool) -> VideoFrame | None:
        """A frame, or None if it does not decode or as soon as `cancelled()` is true."""
        if number not in self._cached:
            coming = max(self._start, self._position + 1)
            if not coming <= number <= coming + _NEAR:
                self._restart(number)
            while self._position < number and not cancelled():
                if (frame := next(self._frames, None)) is None:
                    break
                self._position, self._cached[frame.number] = frame.number, frame
                self._cached.move_to_end(frame.number)
                if len(self._cached) > self._most:
                    self._cached.popitem(last=False)
        self._asked = number
        if number not in self._cached:
            return None
        self._cached.move_to_end(number)
        return self._cached[number].converted()

    def _restart(self, number: int) -> None:
        start = number
        if 0 < self._asked - number <= _NEAR:  # stepping back, so the frames before will be wanted
            start = max(self._outline.keyframe_before(number), number - self._most // 3)
        self._frames, self._start, self._position = self._seek(start), start, -1
