"""Rewrite the sources whose labels `keepsight train` cannot read, as new folders beside them.

usage: python recipes/prepare_data.py DATA [SOURCE...]

A source whose folder is already there is skipped. `flying` needs `pip install mcos-decoder`.
"""

import csv
import json
import lzma
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import loadmat

import keepsight
from keepsight import Box

MASKS = Path(__file__).with_name("model-labelled.jsonl.xz")
FOREHEAD = 0.25  # of a face's height; the landmarks stop at the eyebrows
FLYING_STEP = 10  # frames from one box that is trained on to the next
NO_BOX = (np.nan,) * 4
CALTECH_CLASSES = {
    "Airplanes_Side_2": "airplanes",
    "Faces_2": "Faces",
    "Faces_3": "Faces_easy",
    "Motorbikes_16": "Motorbikes",
}


def faces(data: Path, output: Path) -> None:
    """Boxes around the landmarks of YouTube Faces. A person's clips make one track."""
    people, source = defaultdict(list), data / "youtube-faces"
    for split in ("training", "test"):
        with (source / f"{split}_frames_keypoints.csv").open(newline="") as table:
            for name, *numbers in sorted(list(csv.reader(table))[1:]):
                x, y, width, height = Box.bounding([float(number) for number in numbers])
                box = (x, y - FOREHEAD * height, width, (1 + FOREHEAD) * height)
                people[name.rpartition("_")[0]].append((source / split / name, box))
    for person, frames in people.items():
        for number, (picture, _) in enumerate(frames):
            shutil.copy(picture, place(output / person / f"{number}.jpg"))
        write_boxes(output / person / "groundtruth.txt", (box for _, box in frames))


def flying(data: Path, output: Path, *, held_out: bool = False) -> None:
    """Nine videos in ten with sparse boxes, or every tenth with all of its boxes."""
    from mcos_decoder import load_groundtruth

    for index, video in enumerate(sorted(data.glob("flying/*/*.mp4"))):
        labels = video.with_name(f"{video.stem}_LABELS.mat")
        if (index % 10 == 9) != held_out or not labels.exists():
            continue
        boxes = [NO_BOX] * keepsight.read_video(video).length()
        step = 1 if held_out else FLYING_STEP
        for frame, box in islice(enumerate(load_groundtruth(labels)), 0, len(boxes), step):
            if box and min(box[2:]) > 0:
                boxes[frame] = (box[0] - 1, box[1] - 1, *box[2:])  # MATLAB counts from 1
        if any(box is not NO_BOX for box in boxes):
            # Videos of one folder count as look-alikes.
            folder = output / video.stem.rpartition("_")[0] / video.stem
            shutil.copy(video, place(folder / "video.mp4"))
            write_boxes(folder / "groundtruth.txt", boxes)


def caltech(data: Path, output: Path) -> None:
    """A mask for each outline of Caltech 101."""
    for path in sorted(data.glob("caltech101/outlines/*/annotation_*.mat")):
        kind, number = CALTECH_CLASSES.get(path.parent.name, path.parent.name), path.stem[-4:]
        picture = data / f"caltech101/images/{kind}/image_{number}.jpg"
        labels = loadmat(path)
        top, _, left, _ = labels["box_coord"][0].tolist()
        if picture.exists() and len(outline := labels["obj_contour"].T) > 2:
            mask = Image.new("L", Image.open(picture).size)
            ImageDraw.Draw(mask).polygon((outline + (left - 1, top - 1)).ravel().tolist(), 1)  # noqa: RUF005
            mask.save(place(output / f"masks/{kind}_{number}.png"))
            shutil.copy(picture, place(output / f"images/{kind}_{number}.jpg"))


def model_labelled(data: Path, output: Path, *folders: str) -> None:
    """The frames and masks that `label_videos.py` chose in these folders, laid out as DAVIS is."""
    with lzma.open(MASKS, "rt") as lines:
        for record in map(json.loads, lines):
            video, size, masks = record["video"], record["size"], record["masks"]
            if not (masks and video.startswith(folders)):
                continue
            name = video.rpartition(".")[0].replace("/", "-")
            frames = islice(keepsight.read_video(data / video), max(map(int, masks)) + 1)
            for number, pixels in enumerate(frames):
                if runs := masks.get(str(number)):
                    mask = np.repeat(runs[::2], runs[1::2]).astype(np.uint8).reshape(size[::-1])
                    Image.fromarray(mask).save(place(output / f"masks/{name}/{number}.png"))
                    frame = Image.fromarray(pixels[..., ::-1]).resize(size)
                    frame.save(place(output / f"frames/{name}/{number}.jpg"), quality=95)


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_boxes(path: Path, boxes: Iterable[Iterable[float]]) -> None:
    np.savetxt(path, list(boxes), "%g", ",")


SOURCES = {
    "youtube-face-boxes": faces,
    "flying-boxes": flying,
    "flying-held-out": lambda *folders: flying(*folders, held_out=True),
    "caltech-masks": caltech,
    "web-video-masks": lambda *folders: model_labelled(*folders, "msvd/", "msr-vtt/"),
    "surveillance-masks": lambda *folders: model_labelled(*folders, "surveillance/"),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not SOURCES.keys() >= set(sys.argv[2:]):
        sys.exit(f"{__doc__}\nsources: {', '.join(SOURCES)}")
    data = Path(sys.argv[1])
    for name in sys.argv[2:] or SOURCES:
        if not (data / name).exists():
            SOURCES[name](data, partial := data / f"{name}.partial")
            partial.rename(data / name)
