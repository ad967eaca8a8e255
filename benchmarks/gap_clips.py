"""Real footage with a gap in which the target is gone, and what a tracker made of it."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.core.box import Box, overlap
from keepsight.datasets.sequence import Sequence
from keepsight.evaluation.confidence import ON_TARGET_ABOVE
from keepsight.formats.box_file import Boxes

BEFORE, GAP, AFTER = 40, 30, 40
LENGTH = BEFORE + GAP + AFTER
SKIPPED = 30  # further frames that pass during a cut
WHOLE, GAPS = ("forwards", "backwards"), ("covered", "cut", "look-alike")
_JUDGED, _TAKEN_UP = 25, 5

Pixels = NDArray[np.uint8]
_NOWHERE = Box(*[np.nan] * 4)


class Footage(NamedTuple):
    """Frames and their truth. It starts with the target in view, and plays back from its end."""

    frames: list[Pixels]
    truth: Boxes

    def at(self, number: int) -> tuple[Pixels, Box]:
        last = len(self.frames) - 1
        number = last - abs(number % (2 * last) - last)
        return self.frames[number], Box(*self.truth[number].tolist())

    def target(self) -> Image.Image:
        x, y, width, height = np.rint(self.truth[0]).astype(int).tolist()
        return Image.fromarray(self.frames[0]).crop((x, y, x + width, y + height))


class GapFrame(NamedTuple):
    frame: Pixels
    box: Box  # NaN during the gap
    decoy: Box = _NOWHERE


class GapResult(NamedTuple):
    reported: float  # the share of the gap's frames that were not `tracking`
    found: bool  # `tracking` and on the target in most of the last 25 frames
    resisted: bool  # `tracking` on the decoy in under 5 frames


def load(sequence: Sequence, frames: int | None = None) -> Footage:
    """A sequence in memory, or only its first frames."""
    loaded = sequence.load()
    pixels = [frame.pixels for frame in islice(loaded.frames(), frames)]
    return Footage(pixels, loaded.truth[:frames])


def make_clips(
    sequences: list[Sequence], kinds: tuple[str, ...]
) -> Iterator[tuple[str, str, list[GapFrame]]]:
    """Each sequence's name with each kind of clip, of `WHOLE` and `GAPS`, and that clip."""
    targets = [load(sequence, 1).target() for sequence in sequences]
    for index, sequence in enumerate(sequences):
        own = load(sequence, None if set(kinds) & set(WHOLE) else LENGTH + SKIPPED)
        # Names that begin alike, such as person12_1 and person12_2, show the same object.
        order = [*range(index + 1, len(sequences)), *range(index)]
        others = [other for other in order if sequences[other].name[:6] != sequence.name[:6]]
        for kind in kinds:
            match kind:
                case "forwards":
                    moments = (GapFrame(*own.at(number)) for number in range(len(own.frames)))
                case "backwards":
                    last = np.flatnonzero(np.isfinite(own.truth[:, 0]))[-1]
                    moments = (GapFrame(*own.at(number)) for number in range(last, -1, -1))
                case "covered":
                    moments = covered(own)
                case "cut":
                    moments = cut(own, load(sequences[others[len(others) // 2]], BEFORE + GAP))
                case "look-alike":
                    likeness = partial(_likeness, targets[index])
                    moments = covered(own, max((targets[other] for other in others), key=likeness))
            yield sequence.name, kind, list(moments)


def covered(footage: Footage, decoy: Image.Image | None = None) -> Iterator[GapFrame]:
    """The target is under a patch of background, and any `decoy` stands beside it."""
    for number in range(LENGTH):
        frame, box = footage.at(number)
        if not BEFORE <= number < BEFORE + GAP or np.isnan(box.x):
            yield GapFrame(frame, box)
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
        yield GapFrame(np.asarray(picture), _NOWHERE, place)


def cut(footage: Footage, other: Footage) -> Iterator[GapFrame]:
    """Another shot fills the gap, and the footage resumes further on than it would have."""
    size = footage.frames[0].shape[1::-1]
    for number in range(LENGTH):
        if BEFORE <= number < BEFORE + GAP:
            yield GapFrame(np.asarray(Image.fromarray(other.at(number)[0]).resize(size)), _NOWHERE)
        else:
            yield GapFrame(*footage.at(number + SKIPPED * (number >= BEFORE)))


def judge(moments: list[GapFrame], boxes: Boxes, tracking: NDArray[np.bool_]) -> GapResult:
    """`boxes` and `tracking` are a tracker's answers for each moment after the first."""
    truth, decoys = np.array([s.box for s in moments]), np.array([s.decoy for s in moments])
    right = (tracking & (overlap(boxes, truth) > ON_TARGET_ABOVE))[-_JUDGED:]
    return GapResult(
        float(1 - tracking[-GAP - AFTER : -AFTER].mean()),
        bool(2 * right.sum() > np.isfinite(truth[-_JUDGED:, 0]).sum()),
        bool((tracking & (overlap(boxes, decoys) > ON_TARGET_ABOVE)).sum() < _TAKEN_UP),
    )


def _likeness(first: Image.Image, second: Image.Image) -> float:
    """High for two targets of the same shape and the same rough colours."""
    a, b = (np.asarray(each.resize((4, 6)), float) for each in (first, second))
    shape = np.log(first.width / first.height * second.height / second.width)
    return -np.abs(a - b).mean() / 60 - abs(shape)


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
