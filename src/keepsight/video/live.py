"""Cameras and network streams."""

import errno
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Full, Queue
from threading import Event, Thread
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from keepsight.errors import DamagedVideoError, InputError
from keepsight.video.decoding import Packets, frame_rate, read_whole, start_upright, video_stream
from keepsight.video.network import open_url
from keepsight.video.video import Video, VideoFrame

_TIMEOUT = 10.0  # seconds without data before a stream counts as broken
_SKIP_AFTER = 0.2  # seconds late, from which frames are decoded but not given
_DROP_AFTER = 1.0  # seconds late, from which they are not even decoded
_MOST_PACKETS = 1024

_ARRIVAL_TICK = 0.001  # seconds
_UNTIMED = ("mpjpeg", "mjpeg", "jpeg_pipe")  # formats whose timestamps FFmpeg makes up
_TLS = re.compile("(http|rtsp|rtmp)s:")
_PLAYLISTS = ("hls", "dash")
_CAMERAS = {"darwin": ("avfoundation", "{}:none"), "win32": ("dshow", "video={}")}
# AVFoundation opens only at a rate that the camera lists, and FFmpeg's default is 29.97.
_MACOS_RATES = ("30", "60", "25", "ntsc", "50", "24", "20", "15", "10", "5")


class LiveVideo(Video):
    """A camera or a URL. Each iteration connects anew."""

    live = True

    def __init__(self, source: str) -> None:
        self._source = source
        # Messages and exports leave out a password, and a query, which may hold a key.
        self.name = re.sub(r"(?<=://).*@", "", source).partition("?")[0]

    def numbered(self) -> Iterator[VideoFrame]:
        with closing(self._connect()) as receiver:
            self.skips = not receiver.finite
            if receiver.finite:
                yield from read_whole(self, self.name, receiver.stream, receiver.packets())
            else:
                yield from self._keep_up(receiver)

    def _keep_up(self, receiver: _Receiver) -> Iterator[VideoFrame]:
        """Decode an endless stream, and skip frames where the reader is late."""
        stream, upright, dropping = receiver.stream, None, False
        number, seconds, origin, began = -1, 0.0, 0.0, None
        tick, period = receiver.tick, float(1 / self.rate)

        def lateness() -> float:
            return 0 if began is None or receiver.is_file else time.monotonic() - began - seconds

        for packet, waited in receiver:
            if waited and began is not None:  # the reader has caught up, whatever the clocks say
                began = max(began, time.monotonic() - seconds - period)
            if packet is not None and (packet.is_keyframe or not dropping):
                dropping = lateness() > _DROP_AFTER and receiver.has_keyframe()
            if dropping and packet is not None:  # up to a keyframe, which needs no others
                number += 1
                continue
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                number += upright is not None
                continue
            for frame in frames:
                number += 1
                clock = origin + seconds + period if frame.pts is None else frame.pts * tick
                if upright is None:
                    upright = start_upright(self, stream, frame)
                    origin, began = clock, time.monotonic()
                elif clock - origin <= seconds:  # the source's clock has started again
                    origin = clock - seconds - period
                seconds = clock - origin
                if not number or lateness() <= _SKIP_AFTER or not receiver.has_packet():
                    yield VideoFrame(number, seconds, upright(frame))
        if upright is None:
            raise InputError(f"no frame came from {self.name}")
        if error := receiver.error:
            raise DamagedVideoError(f"{self.name} broke off after frame {number}: {_cause(error)}")

    def _connect(self) -> _Receiver:
        began = time.monotonic()
        try:
            if self._source.startswith("camera:"):
                container = _open_camera(self._source.removeprefix("camera:"))
            else:
                container = open_url(self._source, _TIMEOUT)
        except (av.FFmpegError, ValueError) as error:
            cause = _cause(error)
            if _TLS.match(self._source) and getattr(error, "errno", None) == errno.EIO:
                cause += "; its certificate may be expired, misnamed or not in SSL_CERT_FILE"
            raise InputError(f"cannot open {self.name}: {cause}") from None
        stream = video_stream(container, self.name)
        self.rate = frame_rate(stream)
        return _Receiver(container, stream, began)


def _open_camera(name: str) -> InputContainer:
    driver, pattern = _CAMERAS.get(sys.platform, ("v4l2", "/dev/video{}"))
    address = pattern.format(name)
    for rate in _MACOS_RATES if driver == "avfoundation" else ():
        with suppress(av.FFmpegError):
            return av.open(address, "r", driver, {"framerate": rate}, timeout=_TIMEOUT)
    return av.open(address, "r", driver, timeout=_TIMEOUT)


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError | av.BlockingIOError):
        return f"nothing came for {_TIMEOUT:g} seconds"
    return str(getattr(error, "strerror", None) or error)


class _Receiver:
    """Queues packets as they arrive, in a thread, so the source never waits for the tracker."""

    def __init__(self, container: InputContainer, stream: VideoStream, began: float) -> None:
        self.stream, self._began, self._period = stream, began, float(1 / frame_rate(stream))
        playlist = container.format.name in _PLAYLISTS
        self._untimed = container.format.name in _UNTIMED
        self._sized = not playlist and (container.size or 0) > 0
        self.finite = self._sized or bool(container.duration)
        self.tick = _ARRIVAL_TICK if self._untimed else float(stream.time_base or 0)
        # A file that is sent without its size shows itself by coming faster than it plays.
        self.is_file = False
        self._may_be_file = container.name.startswith("http") and not (playlist or self._untimed)
        self.error: av.FFmpegError | None = None
        self._queue: Queue[av.Packet[Any] | None] = Queue(_MOST_PACKETS)
        self._closed, self._ended = Event(), False
        self._keyframes_in = self._keyframes_out = 0
        self._thread = Thread(target=self._receive, args=[container], daemon=True)
        self._thread.start()

    def _receive(self, container: InputContainer) -> None:
        with container:
            try:
                for count, packet in enumerate(self._arrivals(container)):
                    if self._may_be_file:
                        elapsed = time.monotonic() - self._began
                        self.is_file = count * self._period > 2 * elapsed
                        self._may_be_file = not self._queue.full()  # now the reader sets the pace
                    self._keyframes_in += packet.is_keyframe
                    self._put(packet)
            except av.FFmpegError as error:
                # FFmpeg also reports an I/O error when a stream of no size ends in the usual way.
                self.error = error if self._sized or error.errno != errno.EIO else None
            finally:
                self._put(None)
                self._ended = True
                self._closed.wait()  # the decoder belongs to the container

    def _arrivals(self, container: InputContainer) -> Packets:
        """The packets that hold data. Those of an untimed stream get their times of arrival."""
        last: float | None = None
        now = time.monotonic()
        while not self._closed.is_set():
            try:
                for packet in container.demux(self.stream):
                    if self._closed.is_set():
                        return
                    if not packet.size:
                        continue
                    now = time.monotonic()
                    if self._untimed and not self.finite:
                        # Opening reads two frames, so the first one's own time is not known.
                        stamp = now - self._period if last is None else max(now, last + self.tick)
                        packet.pts, last = round(stamp / self.tick), stamp
                    yield packet
                return
            except av.BlockingIOError:  # AVFoundation has no frame yet
                if time.monotonic() - now > _TIMEOUT:
                    raise
                time.sleep(0.002)

    def _put(self, packet: av.Packet[Any] | None) -> None:
        while not self._closed.is_set():
            with suppress(Full):
                self._queue.put(packet, timeout=0.1)
                return

    def __iter__(self) -> Iterator[tuple[av.Packet[Any] | None, bool]]:
        """Each packet and then None, and whether it had to be waited for."""
        while True:
            waited = self._queue.empty()
            packet = self._queue.get()
            self._keyframes_out += packet is not None and packet.is_keyframe
            yield packet, waited
            if packet is None:
                return

    def packets(self) -> Packets:
        """Each packet, and then the error that ended them, if any."""
        yield from iter(self._queue.get, None)
        if self.error:
            raise self.error

    def has_packet(self) -> bool:
        return self._queue.qsize() > self._ended

    def has_keyframe(self) -> bool:
        return self._keyframes_in > self._keyframes_out

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
