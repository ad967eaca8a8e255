"""Real footage with a gap in which the target is gone, and what a tracker made of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.core.box import Box, overlap
from keepsight.formats.box_file import Boxes

BEFORE, GAP, AFTER = 40, 30, 40
LENGTH = BEFORE + GAP + AFTER
SKIPPED = 30  # further frames that pass during a cut
ON_TARGET = 0.3  # the overlap above which a box is on the target
_JUDGED, _TAKEN_UP = 25, 5

Pixels = NDArray[np.uint8]
_NOWHERE = Box(*[np.nan] * 4)


class Footage(NamedTuple):
    """It starts with the target in view. Past its end, it plays backwards."""

    frames: Sequence[Pixels]
    truth: Boxes

    def at(self, number: int) -> tuple[Pixels, Box]:
        last = len(self.frames) - 1
        number = last - abs(number % (2 * last) - last)
        return self.frames[number], Box(*self.truth[number].tolist())

    def target(self) -> Image.Image:
        x, y, width, height = np.rint(self.truth[0]).astype(int).tolist()
        return Image.fromarray(self.frames[0]).crop((x, y, x + width, y + height))


class Scene(NamedTuple):
    frame: Pixels
    box: Box  # NaN during the gap
    decoy: Box = _NOWHERE


class Outcome(NamedTuple):
    reported: float  # the share of the gap's frames that were not `tracking`
    found: bool  # `tracking` and on the target in most of the last 25 frames
    resisted: bool  # `tracking` on the decoy in under 5 frames


def covered(footage: Footage, decoy: Image.Image | None = None) -> Iterator[Scene]:
    """The target is under a patch of background, and any `decoy` stands beside it."""
    for number in range(LENGTH):
        frame, box = footage.at(number)
        if not BEFORE <= number < BEFORE + GAP or np.isnan(box.x):
            yield Scene(frame, box)
            continue
        picture = Image.fromarray(frame)
        patch = Box.around(*box.centre, box.width * 1.25 + 4, box.height * 1.25 + 4)
        _paste(picture, _background(picture, patch), patch)
        place = _NOWHERE
        if decoy:
            # It keeps to one side: the roomier one when the gap opens.
            side = 1 if footage.at(BEFORE)[1].centre[0] < picture.width / 2 else -1
            place = box._replace(x=box.x + side * 1.2 * box.width)
            _paste(picture, decoy, place)
        yield Scene(np.asarray(picture), _NOWHERE, place)


def cut(footage: Footage, other: Footage) -> Iterator[Scene]:
    """Another shot fills the gap, and the footage resumes further on than it would have."""
    size = footage.frames[0].shape[1::-1]
    for number in range(LENGTH):
        if BEFORE <= number < BEFORE + GAP:
            yield Scene(np.asarray(Image.fromarray(other.at(number)[0]).resize(size)), _NOWHERE)
        else:
            yield Scene(*footage.at(number + SKIPPED * (number >= BEFORE)))


def judge(scenes: Sequence[Scene], boxes: Boxes, tracking: NDArray[np.bool_]) -> Outcome:
    """`boxes` and `tracking` are a tracker's answers for each scene after the first."""
    truth, decoys = np.array([s.box for s in scenes]), np.array([s.decoy for s in scenes])
    right = (tracking & (overlap(boxes, truth) > ON_TARGET))[-_JUDGED:]
    return Outcome(
        float(1 - tracking[-GAP - AFTER : -AFTER].mean()),
        bool(2 * right.sum() > np.isfinite(truth[-_JUDGED:, 0]).sum()),
        bool((tracking & (overlap(boxes, decoys) > ON_TARGET)).sum() < _TAKEN_UP),
    )


def _background(picture: Image.Image, patch: Box) -> Image.Image:
    """What lies next to the patch, on the side with the most room."""
    x, y, width, height = patch
    right, bottom = x + width, y + height
    neighbours = np.array(
        [
            (x - width, y, x, bottom),
            (right, y, right + width, bottom),
            (x, y - height, right, y),
            (x, bottom, right, bottom + height),
        ]
    ).clip(0, picture.size * 2)
    areas = (neighbours[:, 2:] - neighbours[:, :2]).prod(1).round()
    return picture.crop(tuple(neighbours[areas.argmax()].tolist()))


def _paste(picture: Image.Image, part: Image.Image, place: Box) -> None:
    x, y, width, height = (round(value) for value in place)
    picture.paste(part.resize((max(1, width), max(1, height))), (x, y))
