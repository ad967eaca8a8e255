"""COCO: one JSON file of images and boxes."""

from collections.abc import Iterator
from typing import Any

from keepsight.core.box import Box
from keepsight.formats.classes import as_numbers
from keepsight.formats.imported import Imported, Mark, targets_of
from keepsight.formats.labels import Contents, Labels, json_text
from keepsight.formats.source import Source
from keepsight.formats.track_file import DEFAULT_CATEGORY

_UNDERSTOOD = ("track_id", "name", "keyframe")


def decode(source: Source) -> Imported | None:
    """A set may have a file for each split, which are read together."""
    files = source.ending(".json")
    # Beside these, a set may have keypoints or captions of the same objects.
    contents = map(source.json, [f for f in files if f.name.startswith("instances")] or files)
    if not (splits := [each for each in contents if isinstance(each, dict) and "images" in each]):
        return None
    frames = source.frames_of({image["file_name"] for each in splits for image in each["images"]})
    # Roboflow lists a group as a category too, which may have the name of its only class.
    classes = {c["name"]: int(c["id"]) - 1 for each in splits for c in each.get("categories", ())}
    marks = [mark for split in splits for mark in _marks(split, frames, source)]
    return Imported(targets_of(marks, source.left_out), as_numbers(classes))


def _marks(split: dict[str, Any], frames: dict[str, int], source: Source) -> Iterator[Mark]:
    left_out, classes = source.left_out, {c["id"]: c["name"] for c in split.get("categories", ())}
    frame_of = {image["id"]: frames.get(image["file_name"]) for image in split["images"]}
    for image in split["images"]:
        if image["file_name"] in frames:
            source.check_size(image.get("width", 0), image.get("height", 0))
    for each in split.get("annotations", ()):
        if (frame := frame_of[each["image_id"]]) is None:
            continue
        if each.get("iscrowd") or not each.get("bbox"):
            left_out["crowds and annotations with no box"] += 1
            continue
        attributes = each.get("attributes") or {}
        for key in ("segmentation", "keypoints"):
            if each.get(key):
                left_out["polygons, masks and points"] += 1
        for key, value in attributes.items():
            if value and key not in _UNDERSTOOD:
                left_out["attributes"] += 1
        number = attributes.get("track_id", each.get("track_id", each.get("instance_id")))
        yield Mark(
            frame,
            None if number is None or int(number) < 0 else int(number),
            classes[each["category_id"]] if classes else DEFAULT_CATEGORY,
            Box(*map(float, each["bbox"])),
            str(attributes.get("name") or ""),
        )


def encode(labels: Labels) -> Contents:
    frames, video = labels.complete_frames(), labels.video
    classes = {name: number + 1 for name, number in labels.class_numbers.items()}
    size = {"width": video.width, "height": video.height}
    boxes = ((frame, *labelled) for frame, each in frames.items() for labelled in each)
    content = {
        "info": {"description": video.name},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in classes.items()],
        "images": (
            {"id": frame + 1, "file_name": video.picture(frame), **size} for frame in frames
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
    return labels.detector_set([("annotations/instances_train.json", json_text(content))], frames)
