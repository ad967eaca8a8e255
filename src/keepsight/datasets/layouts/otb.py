"""OTB: `SEQUENCE/img/`. A few of its sequences are scored on only part of their frames."""

from contextlib import suppress
from dataclasses import replace

from keepsight.datasets.sequence import Sequence, name_key
from keepsight.errors import InputError
from keepsight.formats.box_file import read_boxes
from keepsight.video.pictures import list_pictures

# How many pictures each is shipped with, and the range that has truth.
_RANGES = {
    "david": (770, slice(299, 770)),
    "diving": (231, slice(0, 215)),
    "football1": (81, slice(0, 74)),
    "freeman3": (474, slice(0, 460)),
    "freeman4": (297, slice(0, 283)),
}


def adapt(sequence: Sequence) -> Sequence:
    name, folder = name_key(sequence.name), sequence.frames
    with suppress(InputError, OSError):  # reported when the sequence is loaded
        # OTB's own toolkit, and so every published result, starts this one at its sixth frame.
        if name == "tiger1" and len(read_boxes(sequence.truth_file)) == 354:
            return replace(sequence, skipped=5)
        if name in _RANGES and folder and folder.is_dir():
            shipped, scored = _RANGES[name]
            if len(list_pictures(folder)) == shipped != len(read_boxes(sequence.truth_file)):
                return replace(sequence, pictures=scored)
    return sequence
