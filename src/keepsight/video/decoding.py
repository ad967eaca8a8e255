"""Decoding a video file with PyAV, from its start or from any frame.

A packet's ordinal is its place in decoding order. A frame's number is its place in display order.
"""

import os
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from keepsight.errors import DamagedVideoError, InputError
from keepsight.video.numbering import FrameNumbering
from keepsight.video.packet_index import FramePosition, Keyframe, PacketIndex
from keepsight.video.upright import Upright
from keepsight.video.video import LazyFrame, Outline, Video, VideoFrame

MOST_PIXELS = 178_000_000  # in a frame; about Pillow's limit for a picture, and more than 16K

_COVER = Disposition.attached_pic | Disposition.timed_thumbnails
_CHECKED_FRAMES = 6  # how many are decoded to see that timestamps give the order of frames

type Packets = Iterator[av.Packet[Any]]
type _Opener = Callable[[], AbstractContextManager[VideoStream]]


def file_url(path: Path) -> str:
    """A path as a `file:` URL, or FFmpeg would take `clip:1.mp4` for another protocol."""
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
    """The stream that a player would show, except cover art and the indices in `stills`."""
    streams = [
        s for s in container.streams.video if not (s.disposition & _COVER or s.index in stills)
    ]
    if not streams or container.format.name == "tty":
        only = ", only a still picture" if container.streams.video and not streams else ""
        raise InputError(f"{name} holds no video{only}")
    best = container.streams.best("video")
    stream = max(streams, key=lambda stream: (stated_count(stream) != 1, stream is best))
    if (codec := stream.codec_context) is None:
        raise InputError(f"there is no decoder for the video in {name}")
    if codec.width * codec.height > MOST_PIXELS:
        raise InputError(
            f"{name} is {codec.width}x{codec.height}; the limit is {MOST_PIXELS:,} pixels a frame"
        )
    codec.thread_count = thread_count()
    return stream


def _fraction(ratio: av.AVRational | None, otherwise: Fraction) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else otherwise


def frame_rate(stream: VideoStream) -> Fraction:
    return _fraction(stream.guessed_rate or stream.average_rate, Video.rate)


def stated_count(stream: VideoStream) -> int | None:
    """How many frames the file says that the stream has."""
    return stream.frames or round((_stated_end(stream) or 0) * frame_rate(stream)) or None


def read_whole(
    video: Video, name: object, stream: VideoStream, packets: Packets
) -> Iterator[VideoFrame]:
    """Decode all of a finite stream, and set `video.pixel_aspect` for its upright frames.

    Raises:
        DamagedVideoError: after the last good frame, if any is missing.
    """
    numbering, upright = FrameNumbering(stream, video.rate), None
    for position, frame in _from_start(name, stream, packets, numbering):
        upright = upright or start_upright(video, stream, frame)
        yield VideoFrame(position.number, position.time, upright(frame))
    if fault := numbering.fault(_stated_end(stream)):
        raise DamagedVideoError(f"{name} is damaged: {fault}")
    if position.number == 0 and _has_other_streams(stream):  # on a server, this shows only now
        raise InputError(f"{name} holds no video, only a still picture")


def start_upright(video: Video, stream: VideoStream, first: av.VideoFrame) -> Upright:
    """The converter for a stream. A quarter turn also inverts `video.pixel_aspect`."""
    upright = Upright(first, thread_count())
    stored = _fraction(stream.sample_aspect_ratio, Video.pixel_aspect)
    video.pixel_aspect = stored ** (-1 if upright.turns else 1)
    return upright


def _from_start(
    name: object, stream: VideoStream, packets: Packets, numbering: FrameNumbering
) -> Generator[tuple[FramePosition, av.VideoFrame]]:
    """Every frame that decodes. Frame threading stays off, since it hides errors."""
    stamps: dict[int | None, int | None] = {}
    frame = None
    for ordinal, packet in enumerate(chain(_packets(packets, numbering), [None])):
        if packet is not None:
            numbering.add_packet(packet)
            stamps[ordinal] = packet.pts
        try:
            for frame in _decode(stream, packet, ordinal):
                yield (
                    FramePosition(frame.pts, *numbering.add_frame(stamps.pop(frame.pts, None))),
                    frame,
                )
        except av.FFmpegError:
            numbering.errors += 1
    if frame is None:
        raise InputError(f"no frame of {name} decodes")


class VideoFile(Video):
    """A local file that FFmpeg decodes."""

    def __init__(self, path: Path) -> None:
        self._path, self.files, self.name = path, [path], path.name
        self._stills: set[int] = set()
        while True:
            with self._open() as stream:
                self.rate, self.count = frame_rate(stream), stated_count(stream)
                self.pixel_aspect = _fraction(stream.sample_aspect_ratio, Video.pixel_aspect)
                if not _is_still(stream):
                    break
                self._stills.add(stream.index)

    @contextmanager
    def _open(self) -> Iterator[VideoStream]:
        try:
            # The whitelist keeps a playlist from reaching the network.
            container = av.open(file_url(self._path), options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self._path} as a video: {error.strerror}") from error
        with container:
            yield video_stream(container, self._path, self._stills)

    def numbered(self) -> Iterator[VideoFrame]:
        with self._open() as stream:
            yield from read_whole(self, self._path, stream, _demux(stream))

    def outline(self) -> Outline:
        return self._scan[0]

    @cached_property
    def _scan(self) -> tuple[Outline, PacketIndex, av.VideoFrame]:
        """Index the packets, and check the index against the first frames. Also gives frame 0."""
        with self._open() as stream:
            numbering = FrameNumbering(stream, self.rate)
            index = PacketIndex(stream, _packets(_demux(stream), numbering), numbering)
        with self._open() as stream:
            decoded = FrameNumbering(stream, self.rate)
            with closing(_from_start(self._path, stream, _demux(stream), decoded)) as frames:
                position, first = next(frames)
                rest = (position for position, _ in frames)
                opening = [position, *islice(rest, _CHECKED_FRAMES - 1)]
                if not index.agrees_with(opening):
                    index.renumber(chain(opening, rest))
                    numbering = decoded
            fault = numbering.fault(_stated_end(stream))
            size = start_upright(self, stream, first).size
        keyframes = [key.number for key in index.keys]
        fault = fault and f"{self._path} is damaged: {fault}"
        return Outline(index.times, keyframes, size, fault), index, first

    def seeker(self) -> closing[_Seeker]:
        _, index, first = self._scan
        return closing(_Seeker(self._open, index, Upright(first, thread_count())))


class _Seeker:
    """A `Seek` that has one decoder."""

    def __init__(self, open_stream: _Opener, index: PacketIndex, upright: Upright) -> None:
        self._open, self._index, self._upright = open_stream, index, upright
        self._stack = ExitStack()
        self._stream = self._stack.enter_context(open_stream())

    def close(self) -> None:
        self._stack.close()

    def __call__(self, start: int) -> Iterator[LazyFrame]:
        # Decoding cannot begin on a damaged keyframe, and an intra refresh takes a while.
        for key in self._index.keys_before(start):
            frames = self._from_key(key, start)
            if (first := next(frames, None)) and first.number <= start:
                break
        if first:
            yield first
            yield from frames

    def _from_key(self, key: Keyframe, start: int) -> Iterator[LazyFrame]:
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
                        yield LazyFrame(number, index.times[number], partial(self._upright, frame))

    def _packets_from(self, key: Keyframe) -> Packets:
        """The packets from a keyframe on. It is looked for, as containers seek only roughly."""
        for stamp in key.stamps:
            with suppress(av.FFmpegError):
                _container(self._stream).seek(stamp, stream=self._stream)
                packets = dropwhile(key.comes_after, _packets(_demux(self._stream)))
                if (packet := next(packets, None)) is not None and key.matches(packet):
                    return chain([packet], packets)
        self._stack.close()
        self._stream = self._stack.enter_context(self._open())
        return islice(_packets(_demux(self._stream)), key.ordinal, None)


def _container(stream: VideoStream) -> InputContainer:
    assert isinstance(stream.container, InputContainer)
    return stream.container


def _has_other_streams(stream: VideoStream) -> bool:
    streams = _container(stream).streams
    return len(streams.video) + len(streams.audio) > 1


def _is_still(stream: VideoStream) -> bool:
    """Whether it is one frame beside sound or other video. Headers do not tell for sure."""
    packets = islice(_packets(_demux(stream)), 2)
    return _has_other_streams(stream) and stream.frames < 2 and len(list(packets)) == 1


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


def _demux(stream: VideoStream) -> Packets:
    return _container(stream).demux(stream)


def _packets(packets: Packets, numbering: FrameNumbering | None = None) -> Packets:
    """The packets that hold data, up to the first error."""
    try:
        yield from (packet for packet in packets if packet.size)
    except av.FFmpegError:
        if numbering:
            numbering.errors += 1


def _decode(
    stream: VideoStream, packet: av.Packet[Any] | None, ordinal: int
) -> list[av.VideoFrame]:
    """Decode a packet, or drain the decoder with None. A frame's `pts` is its packet's ordinal."""
    if packet is not None:
        packet.pts = ordinal
    return stream.decode(packet)
