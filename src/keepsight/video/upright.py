"""Decoded frames as a player shows them."""

import re
import weakref
from collections import deque
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from keepsight.core.contrast import Contrast
from keepsight.video.colour import assume_matrix, is_hdr_or_wide, tone_mapped

_COUNTS = re.compile(r"gray1[246]|ya16|(rgb|bgr)(48|a64)|gbra?p16|bayer_....16")  # pixel formats


class Upright:
    """Converts a video's frames to 8-bit BGR, turned by the display matrix of the first."""

    def __init__(self, first: av.VideoFrame, threads: int) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        entries = (
            np.frombuffer(bytes(matrix), np.int32).tolist()
            if matrix is not None
            else [1, 0, 0, 0, 1]
        )
        a, b, _, c, d = entries[:5]
        # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
        self.turns = abs(b) > abs(a)
        across, down = (c, b) if self.turns else (a, d)
        steps = [("transpose", "cclock_flip")] * self.turns
        steps += [("hflip", "")] * (across < 0) + [("vflip", "")] * (down < 0)
        self._reformatter, self._graph = VideoReformatter(), None
        self._pool: deque[av.VideoFrame] = deque(maxlen=10)
        self._stored = first.width, first.height
        self.size = self._stored[::-1] if self.turns else self._stored
        # Where cores are shared out, one thread is enough for a conversion.
        self._threads = 1 if threads else None
        self._contrast = Contrast.of(_counts(first)) if _holds_counts(first) else None
        if steps:
            self._graph = graph = Graph()
            graph.threads = threads
            source = graph.add_buffer(
                width=first.width, height=first.height, format=first.format, time_base=Fraction(1)
            )
            filters = [graph.add(*step) for step in steps]
            graph.link_nodes(source, *filters, graph.add("buffersink")).configure()

    def __call__(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        assume_matrix(frame)
        # A stream may change its resolution midway; a player keeps to the first.
        if (frame.width, frame.height) != self._stored:
            frame = frame.reformat(*self._stored)
        if self._graph:
            self._graph.vpush(frame)
            frame = self._graph.vpull()
        if self._contrast:
            pixels = self._contrast(_counts(frame))
            return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
        pixels = self._bgr(frame)
        return tone_mapped(pixels, frame) if is_hdr_or_wide(frame) else pixels

    def _bgr(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        width, height = frame.width, frame.height
        if width % 16:  # which `reformat_to` refuses
            pixels = self._reformatter.reformat(
                frame, format="bgr24", threads=self._threads
            ).to_ndarray()
            return np.ascontiguousarray(pixels, np.uint8)
        # Fresh memory costs more than the conversion, so that of a dropped frame is used again.
        converted = self._pool.pop() if self._pool else av.VideoFrame(width, height, "bgr24")
        self._reformatter.reformat_to(frame, converted, threads=self._threads)
        plane = memoryview(converted.planes[0])
        memory = np.frombuffer(plane, np.uint8)  # which every view of it keeps alive
        weakref.finalize(memory, self._pool.append, converted)
        lines = memory.reshape(height, -1)[:, : 3 * width]
        return np.ascontiguousarray(lines).reshape(height, width, 3)


def _holds_counts(frame: av.VideoFrame) -> bool:
    """Whether the samples may be a sensor's counts, which fill an unknown part of their range."""
    return bool(_COUNTS.match(frame.format.name)) and not is_hdr_or_wide(frame)


def _counts(frame: av.VideoFrame) -> NDArray[np.uint16]:
    """The samples as 16-bit gray or BGR."""
    colour = len(frame.format.components) > 2
    return np.asarray(frame.to_ndarray(format="bgr48le" if colour else "gray16le"), np.uint16)
