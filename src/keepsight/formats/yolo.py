"""YOLO: a text file for each image, with boxes as shares of its size."""

import json
from itertools import chain

from keepsight.core.box import Box
from keepsight.formats.labels import Contents, LabelledTarget, Labels, decimal


def encode(labels: Labels) -> Contents:
    frames, width, height = labels.complete_frames(), labels.video.width, labels.video.height
    classes = {name: number for number, name in enumerate(labels.categories)}
    # A JSON string is also a quoted YAML string.
    names = "".join(
        f"  {n}: {json.dumps(name, ensure_ascii=False)}\n" for name, n in classes.items()
    )
    description = "data.yaml", [f"train: images/train\nval: images/train\nnames:\n{names}"]

    def line(target: LabelledTarget, box: Box) -> str:
        (x, y), number = box.centre, classes[target.category]
        values = number, x / width, y / height, box.width / width, box.height / height
        return " ".join(decimal(value, 6) for value in values) + "\n"

    files = (
        (f"labels/train/{labels.video.frame_stem(frame)}.txt", [line(*each) for each in boxes])
        for frame, boxes in frames.items()
    )
    return labels.detector_set(chain([description], files), frames)
