"""Videos and folders of frames with box files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keepsight.core.box import Box
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence
from keepsight.errors import InputError
from keepsight.formats import mot
from keepsight.formats.tables import read_numbers
from keepsight.training.data.sources.labels import Label, Labelled
from keepsight.video.pictures import list_pictures, read_picture

_LEAST_VISIBLE = 0.6
_MOST_VIEWS = 200  # evenly spaced over a sequence


def find_clips(root: Path, files: list[Path]) -> list[Sequence]:
    """The sequences that `keepsight evaluate` would find, if any has both frames and boxes."""
    sequences = find_sequences(root)
    return sequences if any(s.frames and not s.fault for s in sequences) else []


def read_clips(files: list[Path], sequences: list[Sequence]) -> Iterator[Labelled]:
    """Evenly spaced frames of each sequence, with its target."""
    for sequence in sequences:
        loaded = sequence.load()
        if loaded.video is None:
            raise InputError(f"there are no frames for {sequence.truth_file}")
        shown = np.flatnonzero(~np.isnan(loaded.truth[:, 0]))
        kept = shown[:: -(-len(shown) // _MOST_VIEWS)].tolist()
        kind = str(sequence.truth_file.parents[1])  # LaSOT keeps a folder for each class
        for frame in loaded.frames(only=kept):
            box = Box(*loaded.truth[frame.number].tolist())
            yield frame.pixels[..., ::-1], [Label(sequence.name, kind, box, frame=frame.number)]


def find_mot(root: Path, files: list[Path]) -> list[Path]:
    """The truth files of MOTChallenge's sequences."""
    return [path for path in files if path.parts[-2:] == ("gt", "gt.txt")]


def read_mot(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    """Each picture of MOTChallenge's sequences, with its targets that are mostly visible."""
    for path in label_files:
        labels = defaultdict(list)
        for place, values in read_numbers(path):
            if values and (row := mot.parse_row(values, place)).visibility >= _LEAST_VISIBLE:
                label = Label(f"{path}#{row.target}", str(path), row.box, frame=int(row.frame))
                labels[row.frame].append(label)
        pictures = list_pictures(path.parents[1] / "img1")
        # A set may hold only some of its frames, under their own numbers.
        named = {int(picture.stem): picture for picture in pictures if picture.stem.isdecimal()}
        by_name = 0 not in named and labels.keys() <= named.keys()
        for number, picture in named.items() if by_name else enumerate(pictures, 1):
            if number in labels:
                yield read_picture(picture), labels[number]
