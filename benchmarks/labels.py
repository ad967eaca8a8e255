"""CPU time for `read_labels` to read 100,000 boxes in each format, as Keepsight exports them.

Every box is a given one, and each target has one on every frame of a small video.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from footage import SIZES, long_video

import keepsight
from keepsight import Box, Estimate, Row, Target
from keepsight.formats import FORMATS
from keepsight.jobs.labels_file import Store


def given_rows(frames: int, targets: int) -> list[Row]:
    boxes = np.random.default_rng(0).uniform(10, 100, (frames, targets, 4)).round(2).tolist()
    return [
        Row(frame, frame / 30, f"target {number}", Estimate.given(Box(*box)), True, "car")
        for frame, each in enumerate(boxes)
        for number, box in enumerate(each)
    ]


def write(rows: list[Row], form: str, folder: Path, video: keepsight.Video) -> Path:
    path = folder / (f"track.{form}" if form in ("csv", "db") else form)
    if form != "db":
        return keepsight.export(rows, form, path, video=video).path
    boxes: dict[str, dict[int, Box]] = {}
    for row in rows:
        boxes.setdefault(row.target, {})[row.frame] = row.estimate.box
    store = Store(path, video)
    store.save({number: Target(*each) for number, each in enumerate(boxes.items())})
    store.close()
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=[*FORMATS, "db"], help="db: a labels file")
    parser.add_argument("--boxes", type=int, default=100_000)
    parser.add_argument("--targets", type=int, default=10)
    parser.add_argument("--zipped", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, frames = Path(scratch), options.boxes // options.targets
        video = keepsight.read_video(long_video(folder, 20, frames, SIZES["240p"]))
        rows = given_rows(video.length(), options.targets)
        paths = {form: write(rows, form, folder, video) for form in options.formats}
        count = len(rows)
        del rows  # or the garbage collector would go over them too
        for form, path in paths.items():
            if options.zipped and path.is_dir():
                path = Path(shutil.make_archive(str(path), "zip", path))
            began = time.process_time()
            keepsight.read_labels(path, video=video)
            print(f"{form}: {count:,} boxes in {time.process_time() - began:.2f} s", flush=True)


if __name__ == "__main__":
    main()
