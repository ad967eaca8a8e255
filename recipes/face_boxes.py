"""Turn the YouTube Faces landmark tables into frame folders with box files.

usage: python recipes/face_boxes.py DATA/youtube-faces DATA/youtube-face-boxes
"""

import csv
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from keepsight.core.box import Box

FOREHEAD = 0.25  # the landmarks stop at the eyebrows


def main(source: Path, target: Path) -> None:
    people = defaultdict(list)
    for split in ("training", "test"):
        with (source / f"{split}_frames_keypoints.csv").open(newline="") as table:
            for name, *numbers in sorted(list(csv.reader(table))[1:]):
                x, y, width, height = Box.bounding([float(number) for number in numbers])
                box = (x, y - FOREHEAD * height, width, (1 + FOREHEAD) * height)
                # A person's clips make one track, which shows them in different light.
                people[name.rpartition("_")[0]].append((source / split / name, box))
    for person, frames in people.items():
        (target / person).mkdir(parents=True, exist_ok=True)
        for number, (picture, _) in enumerate(frames):
            shutil.copy(picture, target / person / f"{number}.jpg")
        rows = [",".join(f"{value:g}" for value in box) + "\n" for _, box in frames]
        (target / person / "groundtruth.txt").write_text("".join(rows))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
