"""One sequence of a data set: where its frames and truth are, and how to read them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.files import safe_name
from keepsight.formats.box_file import Boxes, read_box_file
from keepsight.formats.tables import read_numbers
from keepsight.video.opening import read_video
from keepsight.video.video import Pictures, Video, VideoFrame


def name_key(name: str) -> str:
    """The same for `Jogging.1`, `jogging-1` and `Jogging_1`, and for a name and its file's name."""
    return re.sub(r"[._ -]", "-", safe_name(name).casefold())


def sequence_names(name: str, targets: Collection[str]) -> dict[str, str]:
    """The name of each target's sequence. They also name files, so they must differ as such."""
    if len(targets) == 1:
        return dict.fromkeys(targets, name)
    names = {target: f"{name}.{target}" for target in targets}
    if len(set(map(name_key, names.values()))) == len(names):
        return names
    return {target: f"{name}.{number}.{target}" for number, target in enumerate(targets, 1)}


class Loaded(NamedTuple):
    """A sequence's frames and truth."""

    video: Video | None
    truth: Boxes
    skipped: int = 0  # frames that the data set's protocol leaves out, before those in `truth`
    name: str = ""
    cut_results: bool = False  # whether a result's rows past the truth's end are dropped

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
    """One target in one video. Nothing is read until `load`, so a broken one hides no other."""

    name: str
    truth_file: Path
    frames: Path | None = None  # a video, or a folder of pictures
    pictures: slice = slice(None)  # those in the folder that the truth covers
    skipped: int = 0  # leading frames that the data set's protocol leaves out
    target: str | None = None  # whose rows are the truth, if the file has several targets
    # Files with a number for each frame, and the number that means "no target".
    flag_files: Mapping[Path, int] = field(default_factory=dict, hash=False)
    first_box_only: bool = False  # whether the truth may be withheld
    cut_results: bool = False  # whether a result's rows past the truth's end are dropped
    split: str | None = None  # such as "test"
    split_list: Path | None = None  # a file with a line for the name of each sequence in the split
    attributes: tuple[str, ...] = ()
    fault: str | None = None  # why it cannot be loaded

    def load(self, length: int | None = None) -> Loaded:
        """Read the truth and open the frames. `length` is their number, if there are none to count.

        Raises:
            InputError: when the truth or the frames cannot be read, or do not match.
        """
        if self.fault:
            raise InputError(self.fault)
        video = read_video(self.frames) if self.frames else None
        if isinstance(video, Pictures):
            video = Pictures(video.files[self.pictures])
        length = video.length() if video else length
        file = read_box_file(self.truth_file)
        if (
            self.first_box_only
            and length
            and len(given := file.track(None, self.target).boxes) == 1
        ):
            truth = np.pad(given, ((0, length - 1), (0, 0)), constant_values=np.nan)
        else:
            truth, _, status = file.track(length, self.target)
            truth[(status != Status.TRACKING) | self._absences(len(truth))] = np.nan
        if np.isnan(truth).all():
            raise InputError(f"{self.truth_file} has no frame with a target")
        # Numbered rows do not tell how many frames follow the last.
        cut = self.cut_results or (file.numbered and not video)
        return Loaded(video, truth[self.skipped :], self.skipped, self.name, cut)

    def _absences(self, length: int) -> NDArray[np.bool_]:
        absent = np.zeros(length, bool)
        for path, mark in self.flag_files.items() if length > 1 else ():
            flags = np.array([value for _, row in read_numbers(path) for value in row])
            if len(flags) != length:
                raise InputError(f"{path} has {len(flags)} values, but there are {length} frames")
            absent |= flags == mark
        return absent


def flags_beside(truth: Path, marks: Mapping[str, int]) -> dict[Path, int]:
    """For `Sequence.flag_files`: the files of these names that lie beside the truth."""
    return {path: mark for name, mark in marks.items() if (path := truth.with_name(name)).exists()}
