"""Drives our adapter with the real VOT toolkit. `.ci/run` gives it an environment of its own."""

import tempfile
from pathlib import Path

import numpy as np
from helpers import write_boxes, write_pictures
from vot.dataset import load_sequence
from vot.region import Mask, Polygon, Rectangle
from vot.tracker import ObjectStatus, Registry

from keepsight.core.box import overlap
from keepsight.datasets.synthetic import drifting_fish

REGISTRY = """[keepsight]
protocol = python
command = keepsight.adapters.vot:VotTracker
convert = rectangle
"""


def check(folder):
    frames, boxes = zip(*drifting_fish(10, (320, 180)), strict=True)
    write_pictures(folder / "fish/color", frames, "{:08}.jpg")
    write_boxes(folder / "fish/groundtruth.txt", boxes)
    (folder / "fish/sequence").write_text("channels.color=color/%08d.jpg\nformat=default\nfps=30\n")
    (folder / "trackers.ini").write_text(REGISTRY)
    sequence, tracker = load_sequence(str(folder / "fish")), Registry([str(folder)])["keepsight"]
    x, y, width, height = boxes[0]
    rectangle = Rectangle(x, y, width, height)
    mask = Mask(np.ones((height, width), np.uint8), (x, y))
    with tracker.runtime() as runtime:
        for region in (rectangle, Polygon.convert(rectangle), mask):
            runtime.initialize(sequence.frame(0), ObjectStatus(region, {}))
            (status,), _ = [runtime.update(sequence.frame(n)) for n in range(1, 10)][-1]
            box = status.region.x, status.region.y, status.region.width, status.region.height
            assert overlap(box, boxes[-1]) > 0.6, (region, box)
            assert status.properties["confidence"] > 0.5
    print("The VOT toolkit ran the adapter from a rectangle, a polygon and a mask.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check(Path(name))
