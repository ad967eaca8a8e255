"""One sequence of a data set: where its frames and truth are, and how to read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.errors import InputError
from keepsight.files import safe_name
from keepsight.formats.box_file import Boxes, read_boxes
from keepsight.formats.tables import read_numbers
from keepsight.formats.track_boxes import track_boxes
from keepsight.video.opening import read_video
from keepsight.video.video import Pictures, Video, VideoFrame

# OTB ships these with more frames than it scores: how many, and the range that has truth.
_OTB_RANGES = {
    ("david", 770): slice(299, 770),
    ("diving", 231): slice(0, 215),
    ("football1", 81): slice(0, 74),
    ("freeman3", 474): slice(0, 460),
    ("freeman4", 297): slice(0, 283),
}
# OTB's own toolkit, and so every published result, starts this one at its sixth frame.
_OTB_LATE_STARTS = {("tiger1", 354): 5}

# Files beside the truth with a number for each frame, and the value that means "no target".
_FLAG_FILES = {"absence.label": 1, "cover.label": 0, "full_occlusion.txt": 1, "out_of_view.txt": 1}


def name_key(name: str) -> str:
    """The same for `Jogging.1`, `jogging-1` and `Jogging_1`."""
    return re.sub(r"[._ -]", "-", name.casefold())


def sequence_names(name: str, targets: list[str]) -> dict[str, str]:
    """The name of each target's sequence. They also name files, so they must differ as such."""
    if len(targets) == 1:
        return {targets[0]: name}
    names = {target: f"{name}.{target}" for target in targets}
    if len({name_key(safe_name(each)) for each in names.values()}) == len(names):
        return names
    return {target: f"{name}.{number}.{target}" for number, target in enumerate(targets, 1)}


class Loaded(NamedTuple):
    video: Video | None
    truth: Boxes
    skipped: int = 0  # frames that the data set's protocol leaves out, before those in `truth`
    name: str = ""

    @property
    def scored(self) -> bool:
        """False for a test split, where only the first box is public."""
        return bool(np.count_nonzero(~np.isnan(self.truth[:, 0])) > 1)

    def frames(self, only: list[int] | None = None) -> Iterator[VideoFrame]:
        """The frames that `truth` describes, numbered from 0, or `only` some of them."""
        assert self.video
        if only and isinstance(self.video, Pictures):
            few = Pictures([self.video.files[self.skipped + number] for number in only])
            yield from (frame._replace(number=only[frame.number]) for frame in few.numbered())
            return
        wanted, count = set(only or range(len(self.truth))), 0
        for frame in islice(self.video.numbered(), self.skipped, None):
            count += 1
            if (number := frame.number - self.skipped) in wanted:
                yield frame._replace(number=number)
        if count != len(self.truth):
            raise InputError(f"the truth has {len(self.truth)} rows, but {count} frames decode")


@dataclass(frozen=True)
class Sequence:
    """Nothing is read until `load`, so that one broken sequence does not hide the others."""

    name: str
    truth_file: Path
    frames: Path | None = None  # a video, or a folder of pictures
    first: int | None = None  # where the truth starts, if it covers only a range of the pictures
    first_box_only: bool = False  # whether the truth may be withheld
    attributes: tuple[str, ...] = ()
    fault: str | None = None
    target: str | None = None  # whose rows are the truth, if the file is a track CSV
    split: str | None = None  # such as "test"

    def load(self, length: int | None = None) -> Loaded:
        """`length` is the number of frames, where the data set has none to count."""
        if self.fault:
            raise InputError(self.fault)
        video = read_video(self.frames) if self.frames else None
        if isinstance(video, Pictures):
            video = Pictures(video.files[self._range(len(video.files))])
        length = video.length() if video else length
        if self.target is not None:
            truth = track_boxes(self.truth_file, self.target, length, sure_only=True)
        elif self.first_box_only and length and len(given := read_boxes(self.truth_file)) == 1:
            truth = np.pad(given, ((0, length - 1), (0, 0)), constant_values=np.nan)
        else:
            truth = read_boxes(self.truth_file, length)
        if len(truth) > 1:
            truth[self._absences(len(truth))] = np.nan
        if np.isnan(truth).all():
            raise InputError(f"{self.truth_file} has no frame with a target")
        skipped = _OTB_LATE_STARTS.get((name_key(self.name), len(truth)), 0)
        return Loaded(video, truth[skipped:], skipped, self.name)

    def _range(self, pictures: int) -> slice:
        if self.first is not None:
            return slice(self.first, self.first + len(read_boxes(self.truth_file)))
        span = _OTB_RANGES.get((name_key(self.name), pictures))
        return span if span and len(read_boxes(self.truth_file)) != pictures else slice(None)

    def _absences(self, length: int) -> NDArray[np.bool_]:
        absent = np.zeros(length, bool)
        for name, mark in _FLAG_FILES.items():
            if (path := self.truth_file.with_name(name)).exists():
                flags = np.array([value for _, row in read_numbers(path) for value in row])
                if len(flags) != length:
                    raise InputError(
                        f"{path} has {len(flags)} values, but there are {length} frames"
                    )
                absent |= flags == mark
        return absent
