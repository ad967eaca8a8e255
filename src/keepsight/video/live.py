"""Cameras and network streams."""

import errno
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Full, Queue
from threading import Event, Thread
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from keepsight.errors import DamagedVideoError, InputError
from keepsight.video.decoding import fraction, video_stream
from keepsight.video.upright import Upright
from keepsight.video.video import Video, VideoFrame

_PATIENCE = 10.0  # seconds without data before a stream counts as broken
_SKIP_AFTER = 0.2  # seconds late, from which frames are decoded but not given
_DROP_AFTER = 1.0  # seconds late, from which they are not even decoded
_MOST_PACKETS = 1024

_NETWORK = {
    # With no `file` here, a remote playlist cannot name a local file.
    "protocol_whitelist": "http,https,httpproxy,tls,tcp,udp,rtp,srtp,rtmp,rtmps,srt,crypto",
    "rtsp_flags": "prefer_tcp",
    "tls_verify": "1",
    "analyzeduration": "500000",
}
_CAMERAS = {"darwin": ("avfoundation", "{}:none"), "win32": ("dshow", "video={}")}


class LiveVideo(Video):
    live = True

    def __init__(self, source: str) -> None:
        self._address, self._format, self._options = source, None, _NETWORK
        # Messages and exports leave out a password, and a query, which may hold a key.
        self.name = re.sub(r"(?<=://).*@", "", source).partition("?")[0]
        if source.startswith("camera:"):
            self._format, pattern = _CAMERAS.get(sys.platform, ("v4l2", "/dev/video{}"))
            self._address, self._options = pattern.format(source.removeprefix("camera:")), {}

    def numbered(self) -> Iterator[VideoFrame]:
        feed = self._connect()
        stream, upright, dropping = feed.stream, None, False
        number, seconds, origin, began = -1, 0.0, 0.0, None
        tick, period = float(stream.time_base or 0), float(1 / self.rate)

        def lateness() -> float:
            return 0 if began is None or feed.duration else time.monotonic() - began - seconds

        try:
            for packet, waited in feed:
                if waited and began is not None:  # so nothing is late, whatever the clocks say
                    began = max(began, time.monotonic() - seconds - period)
                if packet is not None and (packet.is_keyframe or not dropping):
                    dropping = lateness() > _DROP_AFTER and feed.keyframe_waits()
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
                        upright, origin, began = Upright(frame), clock, time.monotonic()
                    elif clock - origin <= seconds:  # the source's clock has started again
                        origin = clock - seconds - period
                    seconds = clock - origin
                    if not number or lateness() <= _SKIP_AFTER or not feed.more_waits():
                        yield VideoFrame(number, seconds, upright(frame))
        finally:
            feed.close()
        if upright is None:
            raise InputError(f"no frame came from {self.name}")
        # FFmpeg also reports an I/O error when a server ends its stream in the usual way.
        if (error := feed.error) and (error.errno != errno.EIO or seconds + 1 < feed.duration):
            raise DamagedVideoError(f"{self.name} broke off after frame {number}: {_cause(error)}")

    def _connect(self) -> _Feed:
        try:
            container = av.open(self._address, "r", self._format, self._options, timeout=_PATIENCE)
        except (av.FFmpegError, ValueError) as error:
            raise InputError(f"cannot open {self.name}: {_cause(error)}") from None
        stream = video_stream(container, self.name)
        self.rate = fraction(stream.guessed_rate or stream.average_rate, self.rate)
        self.pixel_aspect = fraction(stream.sample_aspect_ratio, self.pixel_aspect)
        return _Feed(container, stream)


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError):
        return f"nothing came for {_PATIENCE:g} seconds"
    return str(getattr(error, "strerror", None) or error)


class _Feed:
    """Takes packets as they arrive, in a thread, so that the source never waits for the tracker."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self.stream = stream
        # Only a file on a server has one, and nothing of that is skipped.
        self.duration = (container.duration or 0) / av.time_base
        self.error: av.FFmpegError | None = None
        self._queue: Queue[av.Packet[Any] | None] = Queue(_MOST_PACKETS)
        self._closed, self._ended = Event(), False
        self._keyframes_in = self._keyframes_out = 0
        self._thread = Thread(target=self._receive, args=[container], daemon=True)
        self._thread.start()

    def _receive(self, container: InputContainer) -> None:
        with container:
            try:
                for packet in container.demux(self.stream):
                    if self._closed.is_set():
                        return
                    if packet.size:
                        self._keyframes_in += packet.is_keyframe
                        self._put(packet)
            except av.FFmpegError as error:
                self.error = error
            finally:
                self._put(None)
                self._ended = True
                self._closed.wait()  # the decoder belongs to the container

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

    def more_waits(self) -> bool:
        return self._queue.qsize() > self._ended

    def keyframe_waits(self) -> bool:
        return self._keyframes_in > self._keyframes_out

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
