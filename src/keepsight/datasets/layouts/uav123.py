"""UAV123, whose longer videos are cut into several sequences that share a folder of frames."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from keepsight.datasets.sequence import Sequence
from keepsight.errors import InputError
from keepsight.formats.box_file import read_boxes
from keepsight.formats.tables import read_numbers
from keepsight.video.pictures import list_pictures

_ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")
# A part starts on the last frame of the one before, but for these. From 0, at 30 frames a second.
_LATE_STARTS = {"bird1_2": 774, "bird1_3": 1572, "uav1_3": 2472}
_CONFIGURED = re.compile(r"'name',\s*'(\w+)'.*?'startFrame',\s*(\d+),\s*'endFrame',\s*(\d+)")


def find(root: Path) -> Iterator[Sequence]:
    """The short sequences. `anno/UAV20L` describes the same footage again, and is left out."""
    if not ((root / "anno").is_dir() and (root / "data_seq").is_dir()):
        return
    config = root / "configSeqs.m"
    lines = _CONFIGURED.findall(config.read_text(errors="replace")) if config.exists() else []
    stated = {(name, int(last) - int(first) + 1): int(first) - 1 for name, first, last in lines}
    for edition in sorted((root / "data_seq").iterdir()):
        for truth in sorted((root / "anno" / edition.name).glob("[!.]*.txt")):
            folder = edition / truth.stem
            if not folder.is_dir():
                folder = edition / re.sub(r"_\d+$", "", truth.stem)
            try:
                length = len(read_boxes(truth))
                first = stated.get((truth.stem, length)) or _start(truth, folder)
                pictures = slice(first, first + length)
                yield Sequence(truth.stem, truth, folder, pictures, attributes=_attributes(truth))
            except (InputError, OSError) as error:
                yield Sequence(truth.stem, truth, fault=str(error))


def _start(truth: Path, folder: Path) -> int:
    if truth.stem == folder.name:
        return 0
    part, lengths = int(truth.stem.rpartition("_")[2]), {}
    for sibling in truth.parent.glob(f"{folder.name}_[0-9].txt"):
        with suppress(InputError):
            lengths[int(sibling.stem[-1])] = len(read_boxes(sibling))
    late = _LATE_STARTS.get(truth.stem, 0) // (3 if "10fps" in folder.parent.name else 1)
    pictures = len(list_pictures(folder))
    if 0 < late < pictures:
        return late
    if unknown := [number for number in range(1, part) if number not in lengths]:
        raise InputError(
            f"{truth} starts where {folder.name}_{unknown[0]}.txt ends, which is unread"
        )
    shared = sum(lengths.values()) != pictures
    return sum(lengths[number] - shared for number in range(1, part))


def _attributes(truth: Path) -> tuple[str, ...]:
    path = truth.parent / "att" / truth.name
    flags = [flag for _, row in read_numbers(path) for flag in row] if path.exists() else []
    return tuple(name for name, flag in zip(_ATTRIBUTES, flags, strict=False) if flag)
