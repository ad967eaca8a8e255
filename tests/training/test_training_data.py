import json

import numpy as np
import pytest
import torch
from helpers import write_boxes, write_pictures, write_video
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from keepsight import Box, InputError
from keepsight.core.box import overlap
from keepsight.core.crop import PADDING, Crops, Window, crop
from keepsight.core.frame import Frame
from keepsight.training.data.pack import View, load_pack, rounded_outline
from keepsight.training.data.poses import Placement, Pose
from keepsight.training.data.scenes import Framing, Scene
from keepsight.training.data.training_set import TrainingSet

PICTURE = np.zeros((100, 200, 3), np.uint8)
PICTURE[20:60, 50:110] = 255
BOX = (50, 20, 60, 40)
POLYGON = [50, 20, 110, 20, 110, 60, 50, 60]


def coco(root):
    objects = [{"image_id": 7, "category_id": 1, "bbox": BOX, "segmentation": [POLYGON]}]
    objects.append({"image_id": 7, "category_id": 1, "bbox": [0, 0, 30, 30], "iscrowd": 1})
    content = {"images": [{"id": 7, "file_name": "images\\a1.png"}], "annotations": objects}
    (root / "instances.json").write_text(json.dumps(content), encoding="utf-8-sig")


def voc(root):
    corners = "<xmin>50</xmin><ymin>20</ymin><xmax>110</xmax><ymax>60</ymax>"
    (root / "a1.xml").write_text(
        f"<annotation><object><bndbox>{corners}</bndbox></object></annotation>"
    )


def yolo(root):
    write_boxes(root / "labels/a1.txt", [(0, 0.4, 0.4, 0.3, 0.4)], " ")
    (root / "train.txt").write_text("images/a1.png")


def yolo_polygon(root):
    write_boxes(root / "labels/a1.txt", [(0, *np.divide(POLYGON, [200, 100] * 4))], " ")


def mask(root):
    write_pictures(root / "masks", [PICTURE], "a{}.png")


def instance_mask(root):
    Image.fromarray(PICTURE[..., 0] // 255 * 3).save(root / "images/a1_mask.png")


def boxes_found(pack):
    """Each view's labelled box, and the box of its white pixels."""
    for track in pack.tracks:
        for view in map(pack.view, track):
            white = np.argwhere(view.pixels[0].numpy() > 128)[:, ::-1]
            yield Box.bounding(view.outline), Box.bounding([white, white + 1])


@pytest.mark.parametrize("label", [coco, voc, yolo, yolo_polygon, mask, instance_mask])
def test_stills(tmp_path, label):
    write_pictures(tmp_path / "data/images", [PICTURE], "a{}.png")
    label(tmp_path / "data")
    ((labelled, white),) = boxes_found(load_pack(tmp_path / "data", tmp_path / "run/packs"))
    assert overlap(labelled, white) > 0.94


def video(root):
    write_video(root / "a/video.mp4", [PICTURE] * 4)
    write_boxes(root / "a/groundtruth.txt", [BOX, BOX, ["nan"] * 4, BOX])


def mask_video(root):
    for name in ("JPEGImages/480p/cat", "Annotations/480p/cat"):
        write_pictures(root / name, [PICTURE] * 3, "{:05}.png")


def mot(root):
    write_pictures(root / "a/img1", [PICTURE] * 4)
    rows = [(frame, 5, 51, 21, 60, 40, 1, 1, 0.1 if frame == 2 else 1) for frame in range(1, 5)]
    write_boxes(root / "a/gt/gt.txt", [*rows, (1, 6, 0, 0, 30, 30, 0, 7, 1)])


@pytest.mark.parametrize("make", [video, mask_video, mot])
def test_clips(tmp_path, make):
    make(tmp_path / "data")
    pack = load_pack(tmp_path / "data", tmp_path / "run/packs")
    assert pack.tracks == [range(3)]
    assert all(overlap(*pair) > 0.94 for pair in boxes_found(pack))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("notes.md", "", "found no box files"),
        ("a.json", '{"bbox": ', "a.json is not a COCO"),
        ("a1.xml", "<a><object><bndbox/></object></a>", "no xmin"),
        ("b.xml", "<a><bndbox/></a>", "named 'b', but there is none"),
        ("labels/a1.txt", "0 50 20 60 40", "line 1: a YOLO row"),
        ("labels/a1.txt", "0 .5 .5 .01 .01", "no labelled object"),
    ],
)
def test_bad_labels(tmp_path, name, text, cause):
    write_pictures(tmp_path / "data/images", [PICTURE], "a{}.png")
    (tmp_path / "data/labels").mkdir()
    (tmp_path / "data" / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_pack(tmp_path / "data", tmp_path / "run/packs")


def test_changed_labels_are_read_again(tmp_path):
    write_pictures(tmp_path / "images", [PICTURE], "a{}.png")
    for count in (1, 2):
        write_boxes(tmp_path / "labels/a1.txt", [(0, 0.4, 0.4, 0.3, 0.4)] * count, " ")
        assert len(load_pack(tmp_path, tmp_path / "packs").tracks) == count


@given(st.integers(0, 999))
@example(743)  # a strong slide, turned
def test_box_follows_the_object_through_any_pose(seed):
    y, x = np.mgrid[0.5:100, 0.5:100]
    disc = torch.from_numpy(np.hypot(x - 40, y - 50) < 25).float()[None]
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    view = View(
        disc.expand(3, -1, -1) * 255, disc, np.c_[np.cos(turn), np.sin(turn)] * 25 + (40, 50)
    )
    rng, canvas = np.random.default_rng(seed), torch.zeros(3, 160, 160)
    placed = Placement(view, Pose.random(rng).changed(rng, 0.7), np.array([70.0, 90]), 50)
    placed.paste(canvas)
    white = np.argwhere(canvas[0].numpy() > 128)[:, ::-1]
    assert overlap(placed.box, Box.bounding([white, white + 1])) > 0.85


def test_training_and_tracking_cut_the_same_crop(clip):
    pixels, box = clip[0][0], Box(140, 70, 41, 30)
    view = View(torch.from_numpy(pixels).permute(2, 0, 1).float(), None, rounded_outline(box))
    trained_on, _ = Placement(view, Pose(), np.array([40.0, 40]), 45).picture(80)
    tracked_on = crop(Frame(pixels, (0, 1, 2)), Window.around(box, 45, 80))
    assert np.abs(trained_on.numpy() - PADDING - tracked_on).max() < 2


def test_a_lone_target_is_not_in_the_background_of_its_own_scenes(tmp_path):
    video(tmp_path / "data")
    training_set = TrainingSet(
        [load_pack(tmp_path / "data", tmp_path / "packs")], [1], validation=False
    )
    rng = np.random.default_rng(0)
    props = [training_set.source(rng).view(rng, 0)]
    scene = Scene(rng, training_set, props, Framing(Crops(80, 160, 45), reach=60), gap=60)
    assert scene._prop().pixels.max() < 128 < props[0].pixels.max()
