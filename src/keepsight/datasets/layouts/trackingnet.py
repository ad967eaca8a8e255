"""TrackingNet: `CHUNK/frames/SEQUENCE/` and `CHUNK/anno/SEQUENCE.txt`."""

from collections.abc import Iterator
from pathlib import Path

from keepsight.datasets.sequence import Sequence


def find(chunk: Path) -> Iterator[Sequence]:
    if not any((chunk / name).is_dir() for name in ("frames", "zips")):
        return
    split = {"TRAIN": "train", "TEST": "test"}.get(chunk.name.partition("_")[0])
    for truth in (chunk / "anno").glob("[!.]*.txt"):
        frames = chunk / "frames" / truth.stem
        fault = None if frames.is_dir() else f"{frames} is missing; unpack its zip file there"
        yield Sequence(truth.stem, truth, frames, first_box_only=True, split=split, fault=fault)
