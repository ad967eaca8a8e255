"""Label Studio: one task with a `videorectangle` for each target, and its labelling config."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from keepsight.formats.labels import (
    Footage,
    Labelled,
    Labels,
    Layout,
    decimal,
    json_text,
    xml_text,
)
from keepsight.formats.track_file import Row


def lay_out(labels: Labels) -> Layout:
    footage = labels.footage
    results = [
        {
            "id": f"target{target.number}",
            "type": "videorectangle",
            "from_name": "box",
            "to_name": "video",
            "meta": {"text": [target.name]},
            "value": {
                "framesCount": round(footage.duration * footage.rate),
                "duration": round(footage.duration, 6),
                "labels": [target.category],
                "sequence": _sequence(target, footage),
            },
        }
        for target in labels.targets.values()
        if target.seen
    ]
    task = {"data": {"video": footage.name}, "annotations": [{"result": results}]}

    view = Element("View")
    choices = SubElement(view, "Labels", name="labels", toName="video", allowEmpty="true")
    for category in labels.categories:
        SubElement(choices, "Label", value=category)
    SubElement(view, "Video", name="video", value="$video", frameRate=decimal(footage.rate, 6))
    SubElement(view, "VideoRectangle", name="box", toName="video")
    return Layout([("tasks.json", json_text([task])), ("config.xml", [xml_text(view)])], {})


def _sequence(target: Labelled, footage: Footage) -> Iterator[dict[str, Any]]:
    """Label Studio finds a frame by its time at one fixed rate, and counts from 1."""

    def time_of(row: Row) -> float:
        return row.frame / footage.rate if row.time is None else row.time

    numbered = {round(time_of(row) * footage.rate) + 1: row for row in target.seen.values()}
    for number, row in numbered.items():
        x, y, width, height = footage.clip(row.estimate.box) or row.estimate.box
        yield {
            "frame": number,
            "time": round(time_of(row), 6),
            "enabled": row.frame + 1 in target.seen,  # whether the box goes on after this frame
            "rotation": 0,
            "x": round(100 * x / footage.width, 6),
            "y": round(100 * y / footage.height, 6),
            "width": round(100 * width / footage.width, 6),
            "height": round(100 * height / footage.height, 6),
        }
