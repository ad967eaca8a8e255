"""Decoding a video file with PyAV, from its start or from any frame."""

import os
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from keepsight.errors import DamagedVideoError, InputError
from keepsight.video.ledger import Ledger
from keepsight.video.packet_index import Key, PacketIndex, Placed
from keepsight.video.upright import Upright
from keepsight.video.video import Held, Outline, Seek, Video, VideoFrame

MOST_PIXELS = 178_000_000  # in a frame; about Pillow's limit for a picture, and more than 16K

_COVER = Disposition.attached_pic | Disposition.timed_thumbnails
_CHECKED_FRAMES = 6  # how many are decoded to see that timestamps give the order of frames


def file_url(path: Path) -> str:
    """A name that FFmpeg cannot take for another protocol, as it would `clip:1.mp4`."""
    return f"file:{path.absolute()}"


def thread_count() -> int:
    """How many threads a codec or a colour conversion may use, or 0 for all cores.

    It is `OMP_NUM_THREADS`, which joblib's and Dask's workers set to their share of the cores.
    """
    count = os.environ.get("OMP_NUM_THREADS", "")
    return int(count) if count.isdecimal() else 0


def video_stream(
    container: InputContainer, name: object, stills: Container[int] = ()
) -> VideoStream:
    """The stream that a player would show, but no cover art, and none of the indices in `stills`."""
    streams = [
        s for s in container.streams.video if not (s.disposition & _COVER or s.index in stills)
    ]
    if not streams or container.format.name == "tty":
        only = ", only a still picture" if container.streams.video and not streams else ""
        raise InputError(f"{name} holds no video{only}")
    best = container.streams.best("video")
    stream = max(streams, key=lambda stream: (stated_count(stream) != 1, stream is best))
    if stream.codec_context is None:
        raise InputError(f"there is no decoder for the video in {name}")
    codec = stream.codec_context
    if codec.width * codec.height > MOST_PIXELS:
        raise InputError(
            f"{name} is {codec.width}x{codec.height}; the limit is {MOST_PIXELS:,} pixels a frame"
        )
    codec.thread_count = thread_count()
    return stream


def fraction(ratio: av.AVRational | None, otherwise: Fraction) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else otherwise


def frame_rate(stream: VideoStream) -> Fraction:
    return fraction(stream.guessed_rate or stream.average_rate, Video.rate)


def stated_count(stream: VideoStream) -> int | None:
    """How many frames the file says that the stream has."""
    return stream.frames or round((_stated_end(stream) or 0) * frame_rate(stream)) or None


def read_whole(
    video: Video, name: object, stream: VideoStream, packets: Iterable[av.Packet[Any]]
) -> Iterator[VideoFrame]:
    """Decode all of a finite stream, and set `video.pixel_aspect` for its upright frames.

    Raises:
        DamagedVideoError: after the last good frame, if any is missing.
    """
    ledger, upright = Ledger(stream, video.rate), None
    for placed, frame in _from_start(name, stream, _readable(packets, ledger), ledger):
        upright = upright or start_upright(video, stream, frame)
        yield VideoFrame(placed.number, placed.time, upright(frame))
    if fault := ledger.fault(_stated_end(stream)):
        raise DamagedVideoError(f"{name} is damaged: {fault}")
    if placed.number == 0 and _has_company(stream):  # on a server, this shows only now
        raise InputError(f"{name} holds no video, only a still picture")


def start_upright(video: Video, stream: VideoStream, first: av.VideoFrame) -> Upright:
    """The converter for a stream. A quarter turn also inverts `video.pixel_aspect`."""
    upright = Upright(first, thread_count())
    stored = fraction(stream.sample_aspect_ratio, Video.pixel_aspect)
    video.pixel_aspect = stored ** (-1 if upright.turns else 1)
    return upright


def _from_start(
    name: object, stream: VideoStream, packets: Iterable[av.Packet[Any]], ledger: Ledger
) -> Generator[tuple[Placed, av.VideoFrame]]:
    """Every frame that decodes. Frame threading stays off, since it hides errors."""
    stamps: dict[int | None, int | None] = {}
    frame = None
    for ordinal, packet in enumerate(chain(packets, [None])):
        if packet is not None:
            ledger.expect(packet)
            stamps[ordinal] = packet.pts
        try:
            for frame in _decode(stream, packet, ordinal):
                yield Placed(frame.pts, *ledger.place(stamps.pop(frame.pts, None))), frame
        except av.FFmpegError:
            ledger.errors += 1
    if frame is None:
        raise InputError(f"no frame of {name} decodes")


class _Survey(NamedTuple):
    packets: PacketIndex
    first: av.VideoFrame
    outline: Outline


class VideoFile(Video):
    def __init__(self, path: Path) -> None:
        self._path, self.files, self.name = path, [path], path.name
        self._stills: set[int] = set()
        while True:
            with self._open() as stream:
                self.rate, self.count = frame_rate(stream), stated_count(stream)
                self.pixel_aspect = fraction(stream.sample_aspect_ratio, Video.pixel_aspect)
                if not _is_still(stream):
                    break
                self._stills.add(stream.index)

    @contextmanager
    def _open(self) -> Iterator[VideoStream]:
        try:
            # The list keeps a playlist from reaching the network.
            container = av.open(file_url(self._path), options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self._path} as a video: {error.strerror}") from error
        with container:
            yield video_stream(container, self._path, self._stills)

    def numbered(self) -> Iterator[VideoFrame]:
        with self._open() as stream:
            yield from read_whole(self, self._path, stream, _container(stream).demux(stream))

    def outline(self) -> Outline:
        return self._survey.outline

    @cached_property
    def _survey(self) -> _Survey:
        with self._open() as stream:
            ledger = Ledger(stream, self.rate)
            index = PacketIndex(stream, _packets(stream, ledger), ledger)
        with self._open() as stream:
            decoding = Ledger(stream, self.rate)
            with closing(
                _from_start(self._path, stream, _packets(stream, decoding), decoding)
            ) as frames:
                placed, first = next(frames)
                rest = (placed for placed, _ in frames)
                opening = [placed, *islice(rest, _CHECKED_FRAMES - 1)]
                if not index.agrees_with(opening):
                    index.renumber(chain(opening, rest))
                    ledger = decoding
            fault = ledger.fault(_stated_end(stream))
            size = start_upright(self, stream, first).size
        keyframes = [key.number for key in index.keys]
        fault = fault and f"{self._path} is damaged: {fault}"
        return _Survey(index, first, Outline(index.times, keyframes, size, fault))

    @contextmanager
    def seeker(self) -> Iterator[Seek]:
        index, first, _ = self._survey
        with ExitStack() as stack:
            yield _Seeker(
                lambda: stack.enter_context(self._open()),
                stack,
                index,
                Upright(first, thread_count()),
            )


class _Seeker:
    """One decoder that goes to any frame."""

    def __init__(
        self,
        open_stream: Callable[[], VideoStream],
        stack: ExitStack,
        index: PacketIndex,
        upright: Upright,
    ) -> None:
        self._open, self._stack, self._index, self._upright = open_stream, stack, index, upright
        self._stream = open_stream()

    def __call__(self, start: int) -> Iterator[Held]:
        # Decoding cannot begin on a damaged keyframe, and an intra refresh takes a while.
        for key in self._index.keys_before(start):
            frames = self._from_key(key, start)
            if (first := next(frames, None)) and first.number <= start:
                break
        if first:
            yield first
            yield from frames

    def _from_key(self, key: Key, start: int) -> Iterator[Held]:
        index, number = self._index, key.number - 1
        packets = chain(self._packets_from(key), [None])
        codec = self._stream.codec_context
        for ordinal, packet in enumerate(packets, key.ordinal):
            if index.skippable:
                codec.skip_frame = "NONREF" if 0 <= index.number(ordinal) < start else "DEFAULT"
            with suppress(av.FFmpegError):
                for frame in _decode(self._stream, packet, ordinal):
                    found = number + 1 if frame.pts is None else index.number(frame.pts)
                    if number < found < len(index.times):
                        number = found
                        yield Held(number, index.times[number], partial(self._upright, frame))

    def _packets_from(self, key: Key) -> Iterator[av.Packet[Any]]:
        """Containers seek only roughly, or not at all, so the packet itself is looked for."""
        for stamp in key.stamps:
            with suppress(av.FFmpegError):
                _container(self._stream).seek(stamp, stream=self._stream)
                packets = dropwhile(key.comes_after, _packets(self._stream))
                if (packet := next(packets, None)) is not None and key.matches(packet):
                    return chain([packet], packets)
        self._stack.close()
        self._stream = self._open()
        return islice(_packets(self._stream), key.ordinal, None)


def _container(stream: VideoStream) -> InputContainer:
    assert isinstance(stream.container, InputContainer)
    return stream.container


def _has_company(stream: VideoStream) -> bool:
    streams = _container(stream).streams
    return len(streams.video) + len(streams.audio) > 1


def _is_still(stream: VideoStream) -> bool:
    """Whether it is one frame beside sound or other video. Headers do not tell for sure."""
    return _has_company(stream) and stream.frames < 2 and len([*islice(_packets(stream), 2)]) == 1


def _stated_end(stream: VideoStream) -> float | None:
    """When the file says that its pictures end, in seconds on the stream's own clock."""
    if stream.duration and stream.time_base:
        return float((stream.duration + (stream.start_time or 0)) * stream.time_base)
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))  # Matroska
    except KeyError, ValueError:
        container = _container(stream)
        alone = len(container.streams) == 1  # or the container's length may be the sound's
        return container.duration / av.time_base if alone and container.duration else None
    return hours * 3600 + minutes * 60 + seconds


def _packets(stream: VideoStream, ledger: Ledger | None = None) -> Iterator[av.Packet[Any]]:
    return _readable(_container(stream).demux(stream), ledger)


def _readable(packets: Iterable[av.Packet[Any]], ledger: Ledger | None) -> Iterator[av.Packet[Any]]:
    """The packets that hold data, up to the first error."""
    try:
        yield from (packet for packet in packets if packet.size)
    except av.FFmpegError:
        if ledger:
            ledger.errors += 1


def _decode(
    stream: VideoStream, packet: av.Packet[Any] | None, ordinal: int
) -> list[av.VideoFrame]:
    """None drains the decoder. Each frame's `pts` is the ordinal of the packet that it came in."""
    if packet is not None:
        packet.pts = ordinal
    return stream.decode(packet)
