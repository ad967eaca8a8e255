"""Decoding a video file with PyAV."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from keepsight.errors import DamagedVideoError, InputError
from keepsight.media.video import Video, VideoFrame


def file_url(path: Path) -> str:
    """A name that FFmpeg cannot take for another protocol, as it would `clip:1.mp4`."""
    return f"file:{path.absolute()}"


class VideoFile(Video):
    def __init__(self, path: Path) -> None:
        self._path, self.files = path, [path]
        with self._open() as (container, stream):
            self.rate = _fraction(stream.guessed_rate or stream.average_rate, self.rate)
            self.pixel_aspect = _fraction(stream.sample_aspect_ratio, self.pixel_aspect)
            self._stated_end = _stated_end(container, stream)
            self.count = stream.frames or round((self._stated_end or 0) * self.rate) or None
        self._stored_aspect = self.pixel_aspect

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            # The list keeps a playlist from reaching the network.
            container = av.open(file_url(self._path), options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self._path} as a video: {error.strerror}") from error
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or container.format.name == "tty":
                raise InputError(f"{self._path} holds no video")
            if stream.codec_context is None:
                raise InputError(f"there is no decoder for the video in {self._path}")
            yield container, stream

    def length(self) -> int:
        with self._open() as (container, stream):
            ledger = _Ledger(stream, self.rate)
            for _ in _packets(container, stream, ledger):
                pass
            return ledger.expected

    def numbered(self) -> Iterator[VideoFrame]:
        with self._open() as (container, stream):
            ledger, upright = _Ledger(stream, self.rate), None
            for frame in _decode(container, stream, ledger):
                if upright is None:
                    upright = _Upright(frame)
                    self.pixel_aspect = self._stored_aspect ** (-1 if upright.turns else 1)
                yield VideoFrame(*ledger.place(frame), upright(frame))
            if upright is None:
                raise InputError(f"no frame of {self._path} decodes")
            if fault := ledger.fault(self._stated_end):
                raise DamagedVideoError(f"{self._path} is damaged: {fault}")


def _fraction(ratio: av.AVRational | None, otherwise: Fraction) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else otherwise


def _stated_end(container: InputContainer, stream: VideoStream) -> float | None:
    """When the file says that its pictures end, in seconds on the stream's own clock."""
    if stream.duration and stream.time_base:
        return float((stream.duration + (stream.start_time or 0)) * stream.time_base)
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))  # Matroska
    except (KeyError, ValueError):
        alone = len(container.streams) == 1  # or the container's length may be the sound's
        return container.duration / av.time_base if alone and container.duration else None
    return hours * 3600 + minutes * 60 + seconds


def _packets(
    container: InputContainer, stream: VideoStream, ledger: "_Ledger"
) -> "Iterator[av.Packet[Any] | None]":
    try:
        for packet in container.demux(stream):
            if packet.size:
                ledger.expect(packet)
                yield packet
    except av.FFmpegError:
        ledger.errors += 1
    yield None  # drains the decoder


def _decode(
    container: InputContainer, stream: VideoStream, ledger: "_Ledger"
) -> Iterator[av.VideoFrame]:
    """Every frame that decodes. Frame threading stays off, since it hides errors."""
    for packet in _packets(container, stream, ledger):
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            ledger.errors += 1


class _Ledger:
    """Numbers the frames, by matching those that come out with the packets that went in."""

    def __init__(self, stream: VideoStream, rate: Fraction) -> None:
        self.errors = self.expected = 0
        self._tick, self._period = float(stream.time_base or 0), float(1 / rate)
        self._packets_left = stream.frames or None
        self._awaited: list[int] = []
        self._started = False  # whether a keyframe has come; a player shows nothing before one
        self._earliest = -np.inf
        self._missing: list[int] = []
        self._number, self._time = 0, -self._period
        self._origin: float | None = None
        self._end, self._longest_step = 0.0, self._period

    def expect(self, packet: "av.Packet[Any]") -> None:
        if self._packets_left is not None:
            self._packets_left -= 1
        if packet.is_keyframe and not self._started:
            self._started, self.errors = True, 0
            self._earliest = -np.inf if packet.pts is None else packet.pts
        self.errors += packet.is_corrupt
        if packet.pts is not None:
            self._end = max(self._end, (packet.pts + (packet.duration or 0)) * self._tick)
        if not self._started or packet.is_discard:
            return
        if packet.pts is None:
            self.expected += 1
        elif packet.pts >= self._earliest:
            self.expected += 1
            heapq.heappush(self._awaited, packet.pts)

    def place(self, frame: av.VideoFrame) -> tuple[int, float]:
        """This frame's number and time."""
        time = self._time + self._period
        if frame.pts is not None:
            self._pass(frame.pts)
            if self._origin is None:
                self._origin = frame.pts * self._tick
            stamped = frame.pts * self._tick - self._origin
            time = stamped if stamped > self._time else time
        self._longest_step = max(self._longest_step, time - self._time)
        self._number, self._time = self._number + 1, time
        return self._number - 1, time

    def _pass(self, stamp: float) -> None:
        while self._awaited and self._awaited[0] <= stamp:
            passed = heapq.heappop(self._awaited)
            # Undamaged streams also have packets that give no frame, such as second fields.
            if passed < stamp and self.errors:
                if self._origin is None:
                    self._origin = passed * self._tick
                self._missing.append(self._number)
                self._number += 1

    def fault(self, stated_end: float | None) -> str | None:
        """What was wrong with the video, once it has all been read."""
        self._pass(np.inf)
        faults = []
        if self._missing:
            listed = ", ".join(map(str, self._missing[:10])) + ", ..." * (len(self._missing) > 10)
            faults.append(f"{len(self._missing)} of its frames did not decode ({listed})")
        short = stated_end and self._end and stated_end - self._end > 2.5 * self._longest_step
        if short and self._packets_left != 0:
            faults.append(f"it ends at {self._end:.2f} s of {stated_end:.2f} s")
        if self.errors and not faults:
            faults.append("parts of it did not decode")
        return ", and ".join(faults) or None


class _Upright:
    """Applies a video's display matrix, and converts to BGR."""

    def __init__(self, first: av.VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (
            (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5]
        )
        # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
        self.turns = bool(abs(b) > abs(a))
        across, down = (c, b) if self.turns else (a, d)
        steps = [("transpose", "cclock_flip")] * self.turns
        steps += [("hflip", "")] * bool(across < 0) + [("vflip", "")] * bool(down < 0)
        self._reformatter, self._graph = VideoReformatter(), None
        self._size = first.width, first.height
        if steps:
            self._graph = graph = Graph()
            source = graph.add_buffer(
                width=first.width, height=first.height, format=first.format, time_base=Fraction(1)
            )
            filters = [graph.add(*step) for step in steps]
            graph.link_nodes(source, *filters, graph.add("buffersink")).configure()

    def __call__(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        # A stream may change its resolution midway; a player keeps to the first.
        if (frame.width, frame.height) != self._size:
            frame = frame.reformat(*self._size)
        if self._graph:
            self._graph.vpush(frame)
            frame = self._graph.vpull()
        pixels = self._reformatter.reformat(frame, format="bgr24").to_ndarray()
        return np.ascontiguousarray(pixels, np.uint8)
