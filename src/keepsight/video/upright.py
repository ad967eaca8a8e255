"""Decoded frames as a player shows them."""

import weakref
from collections import deque
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray


class Upright:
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
        self._spare: deque[av.VideoFrame] = deque(maxlen=10)
        self._stored = first.width, first.height
        self.size = self._stored[::-1] if self.turns else self._stored
        if steps:
            self._graph = graph = Graph()
            source = graph.add_buffer(
                width=first.width, height=first.height, format=first.format, time_base=Fraction(1)
            )
            filters = [graph.add(*step) for step in steps]
            graph.link_nodes(source, *filters, graph.add("buffersink")).configure()

    def __call__(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        # A stream may change its resolution midway; a player keeps to the first.
        if (frame.width, frame.height) != self._stored:
            frame = frame.reformat(*self._stored)
        if self._graph:
            self._graph.vpush(frame)
            frame = self._graph.vpull()
        width, height = frame.width, frame.height
        if width % 16:  # which `reformat_to` refuses
            pixels = self._reformatter.reformat(frame, format="bgr24").to_ndarray()
            return np.ascontiguousarray(pixels, np.uint8)
        # Fresh memory costs more than the conversion, so that of a dropped frame is used again.
        converted = self._spare.pop() if self._spare else av.VideoFrame(width, height, "bgr24")
        self._reformatter.reformat_to(frame, converted)
        plane = memoryview(converted.planes[0])
        memory = np.frombuffer(plane, np.uint8)  # which every view of it keeps alive
        weakref.finalize(memory, self._spare.append, converted)
        lines = memory.reshape(height, -1)[:, : 3 * width]
        return np.ascontiguousarray(lines).reshape(height, width, 3)
