"""COCO and YOLO, which teach a detector that whatever has no box is background."""

import json
from collections.abc import Iterable
from itertools import chain

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats.labels import Labelled, Labels, Layout, decimal, json_text


def _sure_frames(labels: Labels) -> dict[int, list[tuple[Labelled, Box]]]:
    """The clipped boxes of each frame on which every target is tracked, or is marked absent."""
    frames = {
        frame: [
            (labels.targets[row.target], box)
            for row in rows
            if not row.absent and (box := labels.footage.clip(row.estimate.box))
        ]
        for frame, rows in labels.frames.items()
        if len(rows) == len(labels.targets)
        and all(row.absent or row.estimate.status == Status.TRACKING for row in rows)
    }
    if not frames:
        raise InputError("there is no frame on which every target is tracked or marked absent")
    return frames


def _stem(labels: Labels, frame: int) -> str:
    """With the video's name, so that sets from several videos can be put together."""
    return f"{labels.footage.stem}_{frame:06}"


def _layout(
    labels: Labels, files: Iterable[tuple[str, Iterable[str]]], frames: list[int]
) -> Layout:
    pictures = {frame: f"images/train/{_stem(labels, frame)}.jpg" for frame in frames}
    return Layout(files, pictures, len(labels.frames) - len(frames))


def coco(labels: Labels) -> Layout:
    frames, footage = _sure_frames(labels), labels.footage
    classes = {name: number for number, name in enumerate(labels.categories, 1)}
    size = {"width": footage.width, "height": footage.height}
    boxes = ((frame, *labelled) for frame, each in frames.items() for labelled in each)
    content = {
        "info": {"description": footage.name},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in classes.items()],
        "images": (
            {"id": frame + 1, "file_name": f"{_stem(labels, frame)}.jpg", **size}
            for frame in frames
        ),
        "annotations": (
            {
                "id": number,
                "image_id": frame + 1,
                "category_id": classes[target.category],
                "bbox": [round(float(value), 4) for value in box],
                "area": round(float(box.width * box.height), 4),
                "iscrowd": 0,
                "segmentation": [],
                "attributes": {"track_id": target.number, "name": target.name},
            }
            for number, (frame, target, box) in enumerate(boxes, 1)
        ),
    }
    return _layout(labels, [("annotations/instances_train.json", json_text(content))], list(frames))


def yolo(labels: Labels) -> Layout:
    frames, width, height = _sure_frames(labels), labels.footage.width, labels.footage.height
    classes = {name: number for number, name in enumerate(labels.categories)}
    # A JSON string is also a quoted YAML string.
    names = "".join(
        f"  {n}: {json.dumps(name, ensure_ascii=False)}\n" for name, n in classes.items()
    )
    description = "data.yaml", [f"train: images/train\nval: images/train\nnames:\n{names}"]

    def line(target: Labelled, box: Box) -> str:
        (x, y), number = box.centre, classes[target.category]
        values = number, x / width, y / height, box.width / width, box.height / height
        return " ".join(decimal(value, 6) for value in values) + "\n"

    files = (
        (f"labels/train/{_stem(labels, frame)}.txt", [line(*each) for each in boxes])
        for frame, boxes in frames.items()
    )
    return _layout(labels, chain([description], files), list(frames))
