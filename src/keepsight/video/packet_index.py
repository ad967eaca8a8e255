"""Which packet of a video file holds which frame."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.stream import VideoStream

from keepsight.video.numbering import FrameNumbering

_DEEPEST_REORDERING = 32  # frames; a packet further from its frame shows a break in the clock
_EMPTY_MPEG4_BYTES = 20  # a smaller MPEG-4 packet may say only "no new picture"


class FramePosition(NamedTuple):
    """A decoded frame's place in its video."""

    ordinal: int | None  # of its packet
    number: int
    time: float


class Keyframe(NamedTuple):
    """A packet at which decoding can begin."""

    number: int
    ordinal: int
    position: int = -1  # in the file
    size: int = 0
    stamps: tuple[int, ...] = ()  # to seek to, the nearest first

    def comes_after(self, packet: av.Packet[Any]) -> bool:
        return packet.pos is None or packet.pos < self.position

    def matches(self, packet: av.Packet[Any]) -> bool:
        return (packet.pos, packet.size) == (self.position, self.size)


class PacketIndex:
    """Each packet's frame number, from the timestamps or, where those mislead, from decoding."""

    def __init__(
        self, stream: VideoStream, packets: Iterable[av.Packet[Any]], numbering: FrameNumbering
    ) -> None:
        codec = stream.codec_context.codec.canonical_name
        shown, stamps, ordinal = [], [], -1
        hidden = codec == "vp8"  # whether some packets may give no frame
        self._entries: list[Keyframe] = []
        before: tuple[int, ...] = ()
        for ordinal, packet in enumerate(packets):
            hidden = hidden or (codec == "mpeg4" and packet.size < _EMPTY_MPEG4_BYTES)
            if packet.is_keyframe and packet.pos is not None:
                known = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
                before = (min(known), *before[:1]) if known else ()
                self._entries.append(Keyframe(0, ordinal, packet.pos, packet.size, before))
            if numbering.add_packet(packet):
                shown.append(ordinal)
                stamps.append(packet.pts)

        self._numbers = np.full(ordinal + 1, -1)
        self.times: list[float] = []
        self.keys = [Keyframe(0, 0)]
        self.skippable = False  # whether frames that no other refers to can go undecoded
        if shown and not hidden and None not in stamps and len(set(stamps)) == len(stamps):
            order = np.argsort(np.array(stamps))
            if np.abs(order - np.arange(len(order))).max() <= _DEEPEST_REORDERING:
                self._numbers[np.array(shown)[order]] = np.arange(len(order))
                seconds = np.array(stamps)[order] * float(stream.time_base or 0)
                self.times, self.skippable = (seconds - seconds[0]).tolist(), codec == "h264"
                self._find_keys()

    def number(self, ordinal: int) -> int:
        """The number of a packet's frame, or -1 if it is not shown."""
        return int(self._numbers[ordinal]) if 0 <= ordinal < len(self._numbers) else -1

    def agrees_with(self, frames: Iterable[FramePosition]) -> bool:
        return all(o is not None and self.number(o) == number for o, number, _ in frames)

    def renumber(self, frames: Iterable[FramePosition]) -> None:
        """Take the numbers and times that decoding the whole video gave."""
        self._numbers[:], self.skippable = -1, False
        numbers, times = [], []
        for ordinal, number, time in frames:
            if ordinal is not None and 0 <= ordinal < len(self._numbers):
                self._numbers[ordinal] = number
            numbers.append(number)
            times.append(time)
        self.times = np.interp(range(numbers[-1] + 1), numbers, times).tolist()
        self._find_keys()

    def _find_keys(self) -> None:
        # Frames before the second keyframe are reached from the file's start.
        start = [key for key in self._entries[:1] if key.ordinal == 0]
        self.keys = start or [Keyframe(0, 0)]
        for key in self._entries:
            if (number := self.number(key.ordinal)) > self.keys[-1].number:
                self.keys.append(key._replace(number=number))

    def keys_before(self, number: int) -> Iterator[Keyframe]:
        """The keyframes up to this frame, the nearest first."""
        after = bisect_right(self.keys, number, key=lambda key: key.number)
        return (self.keys[index] for index in reversed(range(after)))
