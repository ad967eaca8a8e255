"""Drawing each target's box, trail and status on a frame."""

import cmath
import math
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.formats.track_file import Row

_BGR = {Status.TRACKING: (90, 230, 60), Status.OCCLUDED: (0, 190, 255), Status.LOST: (90, 90, 255)}
_NETWORK_BGR, _MOTION_BGR = (255, 220, 0), (255, 80, 255)
_DISTRACTOR_BGR = (230, 230, 230)
_TRAIL_FRAMES = 40

type _Trail = deque[tuple[float, float]]


class Overlay:
    """Draws a track's rows, frame by frame, and keeps each target's trail."""

    def __init__(self, *, distractors: bool = False) -> None:
        self._distractors = distractors
        self._trails = defaultdict[str, _Trail](lambda: deque(maxlen=_TRAIL_FRAMES))

    def draw(self, pixels: NDArray[np.uint8], rows: Iterable[Row]) -> None:
        """Draw on a BGR frame, in place."""
        for row in rows:
            self._trails[row.target].append(row.estimate.box.centre)
            others = row.estimate.distractors if self._distractors else ()
            _draw_target(pixels, row, np.array(self._trails[row.target]), others)


def _draw_target(
    pixels: NDArray[np.uint8], row: Row, trail: NDArray[np.float64], distractors: Iterable[Box]
) -> None:
    height, width = pixels.shape[:2]
    box, colour = row.estimate.box, _BGR[row.estimate.status]
    line = max(1, round(min(height, width) / 240))
    text = f"{row.target[:40]}: {row.estimate.status} {row.estimate.confidence:.1f}"
    network, motion = row.estimate.network, row.estimate.motion
    thin = (line + 1) // 2
    outlines = [*((each, _DISTRACTOR_BGR, thin) for each in distractors), (box, colour, line)]
    if network and motion:  # thinner, and under the box that fuses them
        text += f" k2 {motion.confidence:.1f}"
        outlines[:0] = [(network.box, _NETWORK_BGR, thin), (motion.box, _MOTION_BGR, thin)]
    tag = _tag(text, 7 + 4 * line, colour)
    tag_corner = np.clip(
        (box.x, box.y - tag.height), 0, (max(0, width - tag.width), max(0, height - tag.height))
    )
    corners = np.array([[each[:2], np.add(each[:2], each[2:])] for each, _, _ in outlines])

    # Only the part that is drawn on goes through Pillow.
    x, y, w, h = Box.bounding([*corners.reshape(-1, 2), *trail, tag_corner, tag_corner + tag.size])
    left, top = max(0, int(x) - line), max(0, int(y) - line)
    region = pixels[top : int(y + h) + line + 1, left : int(x + w) + line + 1]
    picture = Image.fromarray(region)
    pen = ImageDraw.Draw(picture)
    pen.line((trail - (left, top)).ravel().tolist(), colour, line)
    for pair, (_, ink, thickness) in zip(corners - (left, top), outlines, strict=True):
        pen.rectangle(pair.ravel().tolist(), outline=ink, width=thickness)
    if row.estimate.angle is not None:  # a needle, which points up on the first frame
        x, y = np.subtract(box.centre, (left, top)).tolist()
        tip = cmath.rect(min(box[2:]) / 2, math.radians(row.estimate.angle - 90))
        pen.line((x, y, x + tip.real, y + tip.imag), colour, line)
    picture.paste(tag, (int(tag_corner[0]) - left, int(tag_corner[1]) - top))
    region[:] = np.asarray(picture)


@lru_cache(maxsize=512)
def _tag(text: str, size: int, colour: tuple[int, int, int]) -> Image.Image:
    font = _font(size)
    tag = Image.new("RGB", (int(font.getlength(text)) + 6, size + 4), colour)
    ImageDraw.Draw(tag).text((3, 1), text, "black", font)
    return tag


_font = cache(ImageFont.load_default)
