"""Reads exports with Datumaro and Label Studio's SDK, and compares them with the CSV.

`.ci/run` runs this in an environment of its own, since Datumaro would replace OpenCV and Pillow.
Its arguments are the `keepsight` program and the demo's clip.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import datumaro
import numpy as np
from label_studio_sdk._extensions.label_studio_tools.postprocessing.video import extract_key_frames
from label_studio_sdk.label_interface import LabelInterface

CLASSES = {"=1+1": "fish: no", "<b>&é": "<i>weed"}
SIZE = np.array([640, 360, 640, 360])
# Datumaro's name for each format, the number that it gives frame 0, and the same for pixels.
READERS = {
    "cvat": ("cvat", 0, 0),
    "coco": ("coco_instances", 0, 0),
    "yolo": ("yolo", 0, 0),
    "mot": ("mot_seq", 1, 1),
}


def compare(form, found, rows):
    expected = {
        (int(row["frame"]), CLASSES[row["target"].removeprefix("'")]): [
            float(row[key]) for key in ("x", "y", "width", "height")
        ]
        for row in rows
        if row["status"] != "lost"
    }
    assert found.keys() == expected.keys(), (form, found.keys() ^ expected.keys())
    for key, box in expected.items():
        np.testing.assert_allclose(found[key], box, atol=0.011, err_msg=form)
    print(f"{form}: {len(found)} boxes agree")


def by_datumaro(form, folder):
    reader, first_frame, first_pixel = READERS[form]
    dataset, found = datumaro.Dataset.import_from(str(folder), reader), {}
    classes = dataset.categories()[datumaro.AnnotationType.label]
    for item in dataset:
        for box in item.annotations:
            if isinstance(box, datumaro.Bbox) and not box.attributes.get("outside"):
                assert item.media.data.shape == (360, 640, 3)
                category, frame = classes[box.label].name, int(item.id[-6:].split("_")[-1])
                assert form not in ("cvat", "coco") or CLASSES[box.attributes["name"]] == category
                found[frame - first_frame, category] = np.subtract(
                    box.get_bbox(), [first_pixel] * 2 + [0, 0]
                )
    return found


def by_label_studio(folder):
    interface, found = LabelInterface((folder / "config.xml").read_text("utf-8")), {}
    interface.validate()
    (task,) = json.loads((folder / "tasks.json").read_text())
    assert interface.validate_annotation(task["annotations"][0])
    for result in extract_key_frames(task["annotations"][0]["result"]):
        assert interface.validate_region(result)
        (category,), (name,) = result["value"]["labels"], result["meta"]["text"]
        assert CLASSES[name] == category
        for key in result["value"]["sequence"]:  # with any frames that it would fill in
            box = [key[side] for side in ("x", "y", "width", "height")]
            found[key["frame"] - 1, category] = box * SIZE / 100
    return found


def main(program, clip, folder):
    # With every box given, no frame's place in an export depends on the tracker.
    boxes = [f"--box==1+1={67 + n}.25,158,76,43@{n}" for n in range(12) if n not in (5, 6, 7)]
    boxes += [f"--box=<b>&é=300,{250 - n},40.5,60@{n}" for n in range(12)]
    options = ["--absent==1+1=5-7", "--frames=0-11", "--images", "-o", folder / "track.csv"]
    options += [f"--class={name}={category}" for name, category in CLASSES.items()]
    options += [f"--export={form}={folder / form}" for form in (*READERS, "label-studio")]
    subprocess.run([program, "track", clip, *boxes, *options], check=True)
    rows = list(csv.DictReader((folder / "track.csv").read_text("utf-8").splitlines()))
    assert len(rows) == 24
    compare("label-studio", by_label_studio(folder / "label-studio"), rows)
    for form in READERS:
        compare(form, by_datumaro(form, folder / form), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:], Path(scratch))
