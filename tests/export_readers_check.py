"""Datumaro and Label Studio's SDK read our exports, and write labels for us to read.

`.ci/run` runs this in an environment of its own, since Datumaro would replace OpenCV and Pillow.
Its arguments are the `keepsight` program and the demo's clip.
"""

import csv
import json
import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import datumaro
import numpy as np
from label_studio_sdk._extensions.label_studio_tools.postprocessing.video import extract_key_frames
from label_studio_sdk.converter import Converter
from label_studio_sdk.converter.imports import pathtrack
from label_studio_sdk.label_interface import LabelInterface

CLASSES = {"=1+1": "fish: no", "<b>&é": "<i>weed"}
SIDES = ("x", "y", "width", "height")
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
            float(row[key]) for key in SIDES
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
            box = [key[side] for side in SIDES]
            found[key["frame"] - 1, category] = box * SIZE / 100
    return found


def check_read(program, clip, labels, expected):
    """Convert the labels, as a folder and zipped, and compare boxes by frame, target and class."""
    for path in (labels, shutil.make_archive(labels, "zip", labels)):
        table = labels.with_suffix(".csv")
        subprocess.run(
            [program, "convert", path, "--video", clip, "--to=csv", "-o", table], check=True
        )
        found = {
            (int(row["frame"]), row["target"], row["class"]): [float(row[side]) for side in SIDES]
            for row in csv.DictReader(table.read_text("utf-8").splitlines())
            if row["x"]
        }
        assert found.keys() == expected.keys(), (path, found.keys() ^ expected.keys())
        for key, box in expected.items():
            np.testing.assert_allclose(found[key], box, atol=0.011, err_msg=str(path))
    print(f"{labels.name}: {len(found)} boxes are read")


def from_datumaro(program, clip, folder):
    boxes = {(n, "1", "car"): [60.25 + n, 158, 76, 43] for n in (0, 1, 2, 5, 6)}
    boxes |= {(n, "2", "no"): [300, 250 - n, 40.5, 60] for n in range(1, 7)}
    first = {key: box for key, box in boxes.items() if key[0] == 0}
    for form, options, expected in [
        ("cvat", {}, first),  # for images, with no ids
        ("cvat", {"use_track": True}, boxes),
        ("coco_instances", {}, boxes),
        # Datumaro leaves out the pixel that MOTChallenge adds.
        ("mot_seq_gt", {}, {key: np.subtract(box, [1, 1, 0, 0]) for key, box in boxes.items()}),
        ("yolo", {}, first),
        ("yolo_ultralytics", {}, first),
    ]:
        items = [
            datumaro.DatasetItem(
                f"frame_{frame:06}",
                subset="val"
                if frame > 4 and form in ("coco_instances", "yolo_ultralytics")
                else "train",
                media=datumaro.Image.from_numpy(np.zeros((360, 640, 3), np.uint8)),
                annotations=[
                    datumaro.Bbox(*box, label=int(name), attributes={"track_id": int(name)})
                    for (n, name, _), box in boxes.items()
                    if n == frame
                ],
                attributes={"frame": frame},
            )
            for frame in range(7)
        ]
        labels = folder / f"datumaro-{form}-{len(options)}"
        dataset = datumaro.Dataset.from_iterable(items, categories=["bus", "car", "no"])
        dataset.export(str(labels), form, save_media=True, **options)
        check_read(program, clip, labels, expected)


def from_label_studio(program, clip, folder, frames):
    """Keyframes at half the video's rate, as the SDK imports them and as it exports them."""
    info = SimpleNamespace(fps=15, original_width=640, original_height=360, frame_count=frames // 2)
    region = pathtrack.new_region(["Man"], info, "box", "video")
    for step in (1, 11, 31):
        box = SimpleNamespace(x=60 + step, y=158, width=76, height=43, frame=step)
        pathtrack.new_keyframe(region, box, info)["value"]["sequence"][-1]["enabled"] = step < 31
    expected = {(2 * step - 2, "1", "Man"): [60 + step, 158, 76, 43] for step in (1, 11, 31)}
    task = {"id": 1} | pathtrack.new_task({"video": "/data/clip.mp4"}, [region])
    (tasks := folder / "tasks").mkdir()
    (tasks / "1.json").write_text(json.dumps(task))
    converter = Converter(pathtrack.create_config(target_fps=15), str(folder))
    for form in ("JSON", "JSON_MIN"):
        converter.convert(str(tasks), str(folder / form), form)
        check_read(program, clip, folder / form, expected)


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
    from_datumaro(program, clip, folder)
    (task,) = json.loads((folder / "label-studio/tasks.json").read_text())
    frames = task["annotations"][0]["result"][0]["value"]["framesCount"]
    from_label_studio(program, clip, folder, frames)


if __name__ == "__main__":
    logging.disable(logging.INFO)  # the SDK turns on every library's debugging messages
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:], Path(scratch))
