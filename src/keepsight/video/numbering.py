"""Frame numbers and times for a video that is decoded from its start."""

import heapq
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.stream import VideoStream

from keepsight.video.video import undecoded


class FrameNumbering:
    """Numbers and times a decoder's frames, and finds lost ones, by their packets' timestamps."""

    def __init__(self, stream: VideoStream, rate: Fraction) -> None:
        self.errors = 0
        self._tick, self._period = float(stream.time_base or 0), float(1 / rate)
        self._packets_left = stream.frames or None
        self._pending: list[int] = []
        self._started = False  # whether a keyframe has come; a player shows nothing before one
        self._earliest = self._last_dts = -np.inf
        self._shift = 0
        self._missing: list[int] = []
        self._number, self._time = 0, -self._period
        self._origin: float | None = None
        self._end, self._longest_step = 0.0, self._period

    def add_packet(self, packet: av.Packet[Any]) -> bool:
        """Note a packet, and say whether a player would show its frame."""
        if self._packets_left is not None:
            self._packets_left -= 1
        if packet.is_keyframe and not self._started:
            self._started, self.errors = True, 0
            self._earliest = -np.inf if packet.pts is None else packet.pts
        self.errors += packet.is_corrupt
        self._unwrap_timestamps(packet)
        if packet.pts is not None:
            self._end = max(self._end, (packet.pts + (packet.duration or 0)) * self._tick)
        if not self._started or packet.is_discard:
            return False
        if packet.pts is not None:
            if packet.pts < self._earliest:
                return False
            heapq.heappush(self._pending, packet.pts)
        return True

    def _unwrap_timestamps(self, packet: av.Packet[Any]) -> None:
        """Keep timestamps rising where the clock starts again, as in joined recordings."""
        if packet.pts is None or packet.dts is None or not self._tick:
            return
        if packet.is_keyframe and packet.dts < self._last_dts:
            self._shift = max(self._shift, round(self._end / self._tick) - packet.pts)
        self._last_dts = packet.dts
        packet.pts += self._shift

    def add_frame(self, stamp: int | None) -> tuple[int, float]:
        """The number and time in seconds of the next decoded frame, which has this timestamp."""
        time = self._time + self._period
        if stamp is not None:
            self._advance_to(stamp)
            if self._origin is None:
                self._origin = stamp * self._tick
            stamped = stamp * self._tick - self._origin
            time = stamped if stamped > self._time else time
        self._longest_step = max(self._longest_step, time - self._time)
        self._number, self._time = self._number + 1, time
        return self._number - 1, time

    def _advance_to(self, stamp: float) -> None:
        """Drop the pending timestamps up to this one. After an error, earlier ones are lost."""
        while self._pending and self._pending[0] <= stamp:
            passed = heapq.heappop(self._pending)
            # Undamaged streams also have packets that give no frame, such as second fields.
            if passed < stamp and self.errors:
                if self._origin is None:
                    self._origin = passed * self._tick
                self._missing.append(self._number)
                self._number += 1

    def fault(self, stated_end: float | None) -> str | None:
        """What was wrong with the video, once it has all been read."""
        if self._number:
            self._advance_to(np.inf)
        else:  # the packets were only listed
            steps = np.diff(sorted(self._pending)) * self._tick
            self._longest_step = steps.max(initial=self._period)
        faults = []
        if self._missing:
            faults.append(undecoded(self._missing))
        short = stated_end and self._end and stated_end - self._end > 2.5 * self._longest_step
        if short and self._packets_left != 0:
            faults.append(f"it ends at {self._end:.2f} s of {stated_end:.2f} s")
        if self.errors and not faults:
            faults.append("parts of it did not decode")
        return ", and ".join(faults) or None
