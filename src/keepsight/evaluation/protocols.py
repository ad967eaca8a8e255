"""OTB's protocols: where on a sequence a tracker is initialised, and with which box."""

from typing import NamedTuple

import numpy as np

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.formats.box_file import Boxes

PROTOCOLS = {
    "ope": "one pass from the first box",
    "tre": "temporal robustness: up to 20 runs from evenly spaced frames",
    "tre5": "temporal robustness, quickly: up to 5 runs from evenly spaced frames",
    "sre": "spatial robustness: 12 runs from shifted and scaled first boxes",
}

_SEGMENTS, _SHORTEST_SEGMENT = {"tre": 20, "tre5": 5}, 20
_SHIFTS = [(x / 10, y / 10) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
_SCALES = (0.8, 0.9, 1.1, 1.2)


class Initialisation(NamedTuple):
    frame: int
    box: Box


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")


def initialisations(truth: Boxes, protocol: str) -> list[Initialisation]:
    """The first frame and box of each run. Every run goes on to the sequence's end."""
    shown = np.flatnonzero(~np.isnan(truth[:, 0]))
    frames = shown[:1]
    if protocol in _SEGMENTS:
        latest = max(0, len(shown) - _SHORTEST_SEGMENT)
        frames = shown[np.unique(np.linspace(0, latest, _SEGMENTS[protocol]).astype(int))]
    plain = [Initialisation(frame, Box(*truth[frame].tolist())) for frame in frames.tolist()]
    if protocol != "sre":
        return plain
    frame, box = plain[0]
    x, y, width, height = box
    shifted = [Box(x + dx * width, y + dy * height, width, height) for dx, dy in _SHIFTS]
    scaled = [Box.around(*box.centre, width * scale, height * scale) for scale in _SCALES]
    return [Initialisation(frame, each) for each in shifted + scaled]
