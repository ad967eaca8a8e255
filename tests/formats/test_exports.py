"""Datumaro and Label Studio's SDK read the exports too, in `export_readers_check.py`."""

import json
import os
from bisect import bisect_right
from xml.etree import ElementTree

import motmetrics
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from squares import damage, find_square, square_at, write_squares

import keepsight
from keepsight import Box, Estimate, InputError, Row, Status, export
from keepsight.datasets.finding import find_sequences
from keepsight.formats import FORMATS
from keepsight.formats import export as exports
from keepsight.formats.track_file import ABSENT
from keepsight.training.data.sources import read_source
from keepsight.training.data.sources.labels import files_under

SQUARE, EDGE = "=1+1", "<b>\"é\" & 'x'"
CLASSES = {SQUARE: "no: [yes] #1", EDGE: "<i>車😀"}
OUTSIDE = Box(-10, 80, 30, 30)


def square_row(frame):
    status = {5: Status.OCCLUDED, 6: Status.LOST}.get(frame, Status.TRACKING)
    estimate = ABSENT if frame == 8 else Estimate(square_at(frame), 0.75, status)
    return Row(frame, frame / 25, SQUARE, estimate, frame == 8)


ROWS = [square_row(frame) for frame in range(2, 11)] + [
    Row(frame, frame / 25, EDGE, Estimate.given(OUTSIDE), True) for frame in range(2, 11)
]
SEEN, SURE = [2, 3, 4, 5, 7, 9, 10], [2, 3, 4, 7, 8, 9, 10]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("exports") / "a.mp4", 12)


@pytest.fixture
def exported(path, tmp_path):
    def exported(form, images=True):
        return export(ROWS, form, tmp_path / form, video=path, classes=CLASSES, images=images).path

    return exported


def square_in(path):
    return find_square(np.asarray(Image.open(path)))


def test_coco(exported):
    folder = exported("coco")
    coco = COCO(folder / "annotations/instances_train.json")
    assert coco.getImgIds() == [frame + 1 for frame in SURE]
    for frame in SURE:
        image, found = coco.imgs[frame + 1], coco.imgToAnns[frame + 1]
        assert square_in(folder / "images/train" / image["file_name"]) == square_at(frame)
        expected = {EDGE: [0, 80, 20, 16]} | (
            {SQUARE: list(square_at(frame))} if frame != 8 else {}
        )
        assert {each["attributes"]["name"]: each["bbox"] for each in found} == expected
        assert [coco.cats[each["category_id"]]["name"] for each in found] == [
            CLASSES[n] for n in expected
        ]


def test_yolo(exported):
    folder = exported("yolo")
    settings = yaml.safe_load((folder / "data.yaml").read_bytes())
    assert settings["names"] == {0: CLASSES[EDGE], 1: CLASSES[SQUARE]}
    pictures = sorted((folder / settings["train"]).iterdir())
    assert list(map(square_in, pictures)) == list(map(square_at, SURE))
    table = np.loadtxt(folder / "labels/train" / f"{pictures[0].stem}.txt") * [1, 160, 96, 160, 96]
    assert table == pytest.approx(np.array([[0, 10, 88, 20, 16], [1, 42, 50, 20, 20]]), abs=1e-3)


def test_mot(exported):
    folder = exported("mot")
    result = motmetrics.io.loadtxt(folder / "track.txt").xs(2, level="Id")
    truth = motmetrics.io.loadtxt(folder / "gt/gt.txt", min_confidence=1).xs(2, level="Id")
    for table in (result, truth):
        assert table.index.tolist() == [frame + 1 for frame in SEEN]
        assert table[["X", "Y", "Width", "Height"]].values.tolist() == [
            list(square_at(n)) for n in SEEN
        ]
    assert (set(result["Confidence"]), set(truth["ClassId"])) == ({0.75}, {2})
    assert square_in(folder / "img1/000003.jpg") == square_at(2)
    assert json.loads((folder / "targets.json").read_text())[1] == {
        "id": 2,
        "name": SQUARE,
        "class": CLASSES[SQUARE],
    }


@pytest.mark.parametrize(("images", "frames"), [(True, range(2, 11)), (False, range(12))])
def test_otb(exported, images, frames):
    folder = exported("otb", images)
    expected = [list(square_at(frame)) if frame in SEEN else [0] * 4 for frame in frames]
    assert np.loadtxt(folder / "groundtruth_rect.2.txt", delimiter=",").tolist() == expected
    pictures = sorted(folder.glob("img/*.jpg"))
    assert list(map(square_in, pictures)) == [square_at(frame) for frame in frames if images]
    assert len(find_sequences(folder)) == 2


def test_cvat(exported):
    edge, square = ElementTree.parse(exported("cvat") / "annotations.xml").iter("track")
    assert (edge.get("label"), edge.findtext("box/attribute")) == (CLASSES[EDGE], EDGE)
    flags = {int(box.get("frame")): box.get("outside") + box.get("occluded") for box in square}
    assert [frame for frame, flag in flags.items() if flag[0] == "0"] == SEEN
    assert [frame for frame, flag in flags.items() if flag[0] == "1"] == [6, 8, 11]
    assert (flags[5], {box.get("keyframe") for box in square}) == ("01", {"1"})
    assert [square[0].get(key) for key in ("xtl", "ytl", "xbr", "ybr")] == ["32", "40", "52", "60"]


def test_label_studio(exported):
    folder = exported("label-studio")
    (task,) = json.loads((folder / "tasks.json").read_text())
    _, square = task["annotations"][0]["result"]
    sequence = square["value"]["sequence"]
    assert (square["meta"]["text"], square["value"]["framesCount"]) == ([SQUARE], 12)
    assert [key["frame"] - 1 for key in sequence] == SEEN
    assert [key["frame"] - 1 for key in sequence if not key["enabled"]] == [5, 7, 10]
    assert (sequence[0]["x"], sequence[0]["width"]) == (20, 12.5)
    labels = ElementTree.parse(folder / "config.xml").iter("Label")
    assert {label.get("value") for label in labels} == set(CLASSES.values())


@pytest.mark.parametrize(
    "stamps",
    [
        [500 + 40 * n for n in range(12)],
        [2000 * n for n in range(12)],
        [1000 + 1250 * n for n in range(12)],
        [0, 40, 80, 130, 250, 260, 270, 400, 440, 480, 600, 640],
    ],
)
def test_label_studio_shows_each_box_on_its_picture(tmp_path, stamps):
    path = write_squares(tmp_path / "a.mp4", 12, stamps=stamps)
    rows = [square_row(n)._replace(time=(stamps[n] - stamps[0]) / 1000) for n in range(2, 11)]
    folder = export(rows, "label-studio", tmp_path / "out", video=path).path
    value = json.loads((folder / "tasks.json").read_text())[0]["annotations"][0]["result"][0][
        "value"
    ]
    keys = value["sequence"]
    numbers, lefts = [key["frame"] for key in keys], [key["x"] * 1.6 for key in keys]
    # What the player of Label Studio 1.23 does.
    rate = float(ElementTree.parse(folder / "config.xml").find("Video").get("frameRate"))
    rate, boxed = max(rate, 1 / rate), set()
    for number in range(1, value["framesCount"] + 1):
        picture = bisect_right(stamps, round((number - 1) / rate * 500) * 2 + 2) - 1
        before = bisect_right(numbers, number) - 1
        visible = number in numbers or (before >= 0 and keys[before]["enabled"])
        assert visible == (picture in SEEN)
        if visible:
            assert np.interp(number, numbers, lefts) == pytest.approx(square_at(picture).x)
            boxed.add(picture)
    assert len(boxed) >= len(SEEN) - 1


@pytest.mark.parametrize("keyword", ["format", "form"])
def test_the_format_as_a_keyword(tmp_path, keyword):
    done = export(ROWS, **{keyword: "mot"}, path=tmp_path / "out", size=(160, 96))
    assert (done.path / "gt/gt.txt").read_text().startswith("3,1,")


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_convert_writes_through_a_link_and_replaces_only_a_track(run, fails, tmp_path):
    table = export(ROWS, "csv", tmp_path / "t.csv").path
    (private := export(ROWS[:1], "csv", tmp_path / "private.csv").path).chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(private)
    assert run("convert", table, "--to=csv", "-o", link)[0] == 0
    assert (link.is_symlink(), private.stat().st_mode & 0o777) == (True, 0o600)
    assert private.read_bytes() == table.read_bytes()
    private.write_text("my notes")
    fails("is not a track CSV", "convert", table, "--to=csv", "-o", link)
    assert private.read_text() == "my notes"


def test_a_killed_export_blocks_no_later_one(exported, tmp_path):
    (tmp_path / "otb/.otb.k3_x9abc.partial/content").mkdir(parents=True)
    names = {path.name for path in exported("otb", images=False).iterdir()}
    assert names == {"groundtruth_rect.1.txt", "groundtruth_rect.2.txt", "targets.json"}


def test_no_folder_is_made_private(exported, monkeypatch):
    """On Windows, mode 700 gives a folder owner-only rights, which its files keep when moved."""
    modes, mkdir = set(), os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.add(mode) or mkdir(path, mode))
    exported("mot")
    assert modes == {0o777}


@pytest.mark.parametrize("form", ["otb", "mot", "coco", "yolo"])
def test_training_reads_the_sets(exported, form):
    folder = exported(form)
    pairs = [
        (find_square(picture), label.box)
        for picture, labels in read_source(folder, files_under(folder))
        for label in labels
        if label.box.y < 60
    ]
    assert len(pairs) >= 6
    assert all(box == pytest.approx(shown, abs=1e-3) for shown, box in pairs)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in files_under(folder)}


def test_track_and_convert_write_the_same_bytes(run, path, tmp_path):
    forms, table = [form for form in FORMATS if form != "csv"], tmp_path / "t.csv"
    marks = [f"--box={SQUARE}=35,40,20,20@5", "--box=9,9,30,30", f"--absent={SQUARE}=9-10"]
    details = [f"--class={SQUARE}=square", "--class=other", "--images"]
    asked = [f"--export={form}={tmp_path / form}" for form in forms]
    assert run("track", path, *marks, *details, *asked, "-o", table)[0] == 0
    for form in forms:
        (again := tmp_path / f"{form}-again").mkdir()
        assert run("convert", table, "--video", path, "--to", form, "-o", again, *details)[0] == 0
        assert contents(again) == contents(tmp_path / form) != {}
    assert (tmp_path / "mot/gt/labels.txt").read_text() == "other\nsquare\n"
    assert run("convert", table, "--to=csv", "-o", tmp_path / "again.csv")[0] == 0
    assert (tmp_path / "again.csv").read_bytes() == table.read_bytes()


def test_convert_refuses_what_would_be_wrong(run, fails, path, tmp_path):
    table, out = export([square_row(40)], "csv", tmp_path / "t.csv").path, tmp_path / "out"
    fails("last frame of a.mp4 is 11", "convert", table, "--to=coco", "--video", path, "-o", out)
    fails("needs --video", "convert", table, "--to=coco", "-o", out)
    fails(
        "only from a video", "convert", table, "--to=coco", "--size=160x96", "--images", "-o", out
    )
    fails("would overwrite", "convert", table, "--to=csv", "-o", table)
    fails("already exists", "convert", table, "--to=coco", "--size=160x96", "-o", tmp_path)
    assert list(tmp_path.iterdir()) == [table]
    assert "Wrote 1 frames" in run("convert", table, "--to=coco", "--size=160x96", "-o", out)[1]


def test_a_failed_export_leaves_nothing(exported, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(exports, "picture_file", full)
    with pytest.raises(OSError, match="No space"):
        exported("yolo")
    assert list(tmp_path.iterdir()) == []


def test_only_an_absence_may_lie_on_a_damaged_frame(tmp_path):
    path = damage(write_squares(tmp_path / "a.mp4", 12, options={"g": "1"}), 8)
    done = keepsight.export(ROWS[:9], "otb", tmp_path / "otb", video=path, images=True)
    assert square_in(done.path / "img/0008.jpg") == square_at(10)
    assert np.loadtxt(done.path / "groundtruth_rect.txt", delimiter=",")[7].tolist() == list(
        square_at(10)
    )
    with pytest.raises(InputError, match="frame 8 has a box"):
        export(ROWS, "otb", tmp_path / "other", video=path, images=True)
