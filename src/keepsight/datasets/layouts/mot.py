"""MOTChallenge: `SPLIT/SEQUENCE/img1/`, with the truth of all targets in `gt/gt.txt`."""

from collections.abc import Iterator
from pathlib import Path

from keepsight.datasets.plain import is_video
from keepsight.datasets.sequence import Sequence
from keepsight.video.pictures import list_pictures


def find(folder: Path) -> Iterator[Sequence]:
    if not (truth := folder / "gt" / "gt.txt").is_file():
        return
    frames, fault = next(filter(is_video, sorted(folder.iterdir())), None), None
    if (folder / "img1").is_dir():
        frames = folder / "img1"
        stems = [path.stem for path in list_pictures(frames)]
        if stems and stems[-1].isdecimal() and int(stems[-1]) > len(stems):
            fault = f"{frames} lacks some of the pictures before {stems[-1]}"
    split = folder.parent.name if folder.parent.name in ("train", "test") else None
    yield Sequence(folder.name, truth, frames, split=split, fault=fault)
