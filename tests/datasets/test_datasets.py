import numpy as np
import pytest
from helpers import write_boxes, write_pictures, write_video

from keepsight import InputError
from keepsight.datasets.finding import find_sequences


def frames(count):
    return [np.full((8, 8, 3), number % 256, np.uint8) for number in range(count)]


def boxes(count):
    return [(number, 1, 4, 4) for number in range(count)]


def outline(root):
    """For each sequence: its first frame's gray level, its length, and the frames with a target."""
    found = {}
    for sequence in find_sequences(root):
        loaded = sequence.load()
        shown = list(loaded.frames())
        assert len(shown) == len(loaded.truth)
        present = np.count_nonzero(~np.isnan(loaded.truth[:, 0]))
        found[sequence.name] = round(shown[0].pixels.mean()), len(shown), present
    return found


def test_otb(tmp_path):
    for name, pictures, truths in [
        ("David", 770, {"": boxes(471)}),
        ("Football1", 81, {"": boxes(74)}),
        ("Tiger1", 354, {"": boxes(354)}),
        ("Jogging", 3, {".1": boxes(3), ".2": boxes(3)}),
        ("Human4", 3, {".1": [], ".2": boxes(3)}),
        ("Board", 3, {"": [*boxes(2), (0, 0, 0, 0)]}),
    ]:
        write_pictures(
            tmp_path / name / "img", frames(pictures), first=247 if name == "Board" else 1
        )
        for target, rows in truths.items():
            write_boxes(tmp_path / name / f"groundtruth_rect{target}.txt", rows, "\t")
    write_boxes(tmp_path / "__MACOSX" / "David" / "groundtruth_rect.txt", [])
    assert outline(tmp_path) == {
        "Board": (0, 3, 2),
        "David": (299 - 256, 471, 471),
        "Football1": (0, 74, 74),
        "Human4": (0, 3, 3),
        "Jogging.1": (0, 3, 3),
        "Jogging.2": (0, 3, 3),
        "Tiger1": (5, 349, 349),
    }


def test_got10k(tmp_path):
    for split, rows in (("val", 4), ("test", 1)):
        name = f"GOT-10k_{split.title()}_000001"
        write_boxes(
            write_pictures(tmp_path / split / name, frames(4)) / "groundtruth.txt", boxes(rows)
        )
        (tmp_path / split / "list.txt").write_text(name)
    (tmp_path / "val/GOT-10k_Val_000001/cover.label").write_text("8\n0\n3\n8\n")
    assert outline(tmp_path) == {"GOT-10k_Test_000001": (0, 4, 1), "GOT-10k_Val_000001": (0, 4, 3)}
    assert [each.name for each in find_sequences(tmp_path, "val")] == ["GOT-10k_Val_000001"]


def test_lasot(tmp_path):
    folder = write_pictures(tmp_path / "cat/cat-1/img", frames(4)).parent
    write_boxes(folder / "groundtruth.txt", boxes(4))
    for name, text in {
        "full_occlusion": "0,1,0,0",
        "out_of_view": "0,0,1,0",
        "nlp": "a cat",
    }.items():
        (folder / f"{name}.txt").write_text(text)
    (tmp_path / "testing_set.txt").write_text("cat-1")
    assert outline(tmp_path) == {"cat-1": (0, 4, 2)}


def test_splits(tmp_path):
    for name in ("cat/cat-1", "cat/cat-2", "licenseplate/licenseplate-3"):
        write_boxes(tmp_path / name / "groundtruth.txt", boxes(4))
    with pytest.raises(InputError, match="no split 'test'; it has none"):
        find_sequences(tmp_path, "test")
    (tmp_path / "testing_set.txt").write_bytes(b"licenseplate-3\r\ncat-1\r\ndog-1\r\n\r\n")
    (tmp_path / "training_set.txt").write_text("cat-2")
    faults = {each.name: bool(each.fault) for each in find_sequences(tmp_path, "test")}
    assert faults == {"cat-1": False, "dog-1": True, "licenseplate-3": False}
    assert [each.name for each in find_sequences(tmp_path / "cat", "test")] == ["cat-1"]
    assert [each.split for each in find_sequences(tmp_path)] == ["test", "train", "test"]
    with pytest.raises(InputError, match="no split 'val'; it has test, train"):
        find_sequences(tmp_path, "val")


def test_mot(tmp_path):
    rows = [(1, 1, 2, 2, 4, 4, 1, 1, 1), (2, 1, 2, 2, 4, 4, 1, 1, 0), (3, 5, 2, 2, 4, 4, 1, 1, 1)]
    write_pictures(tmp_path / "train/walk/img1", frames(3), "{:06}.jpg")
    write_boxes(tmp_path / "train/walk/gt/gt.txt", rows)
    assert outline(tmp_path) == {"walk.1": (0, 3, 1), "walk.5": (0, 3, 1)}
    assert len(find_sequences(tmp_path, "train")) == 2
    (tmp_path / "train/walk/img1/000001.jpg").unlink()
    assert "lacks some of the pictures" in find_sequences(tmp_path)[0].fault


def test_a_report_hides_only_itself(tmp_path):
    write_video(tmp_path / "day/one/v.mp4", frames(3))
    for name in ("one/groundtruth.txt", "results/default/gt.txt"):
        write_boxes(tmp_path / "day" / name, boxes(3))
    (tmp_path / "day/.runs").mkdir()
    (tmp_path / "day/one/.runs").mkdir()
    assert list(outline(tmp_path)) == ["one"]


def test_uav123(tmp_path):
    edition = "UAV123_10fps"
    for name, count in {"bird1": 262, "car1": 8, "boat1": 3}.items():
        write_pictures(tmp_path / "data_seq" / edition / name, frames(count), "{:06}.jpg")
    truths = {"bird1_1": boxes(3), "bird1_2": boxes(4), "car1_1": boxes(4), "car1_2": boxes(5)}
    for name, rows in (truths | {"boat1": [*boxes(2), ["NaN"] * 4]}).items():
        write_boxes(tmp_path / "anno" / edition / f"{name}.txt", rows)
    write_boxes(tmp_path / "anno" / edition / "att/boat1.txt", [[1, 0, 0, 1] + [0] * 8])
    expected = {"bird1_1": (0, 3, 3), "bird1_2": (2, 4, 4), "boat1": (0, 3, 2), "car1_1": (0, 4, 4)}
    assert outline(tmp_path) == expected | {"car1_2": (3, 5, 5)}
    assert find_sequences(tmp_path)[2].attributes == ("SV", "FM")
    (tmp_path / "configSeqs.m").write_text(
        "struct('name','bird1_2','path','x','startFrame',101,'endFrame',104,'nz',6)"
    )
    assert outline(tmp_path)["bird1_2"] == (100, 4, 4)


def test_tracking_net(tmp_path):
    for chunk, rows in (("TRAIN_0", 12), ("TEST", 1)):
        write_pictures(tmp_path / chunk / "frames" / f"v_{rows}", frames(12), "{}.jpg", first=0)
        write_boxes(tmp_path / chunk / "anno" / f"v_{rows}.txt", boxes(rows))
    assert outline(tmp_path) == {"v_1": (0, 12, 1), "v_12": (0, 12, 12)}
    assert [each.name for each in find_sequences(tmp_path, "train")] == ["v_12"]


def test_vot(tmp_path):
    write_pictures(tmp_path / "ants/color", frames(2), "{:08}.jpg")
    (tmp_path / "ants/groundtruth.txt").write_text("m1,1,2,2,0,4\nm0,0,0,0,0\n")
    (tmp_path / "ants/occlusion.tag").write_text("0\n1\n")
    write_boxes(
        write_pictures(tmp_path / "bag", frames(2)) / "groundtruth.txt",
        [(1, 1, 4, 1, 4, 4, 1, 4)] * 2,
    )
    assert outline(tmp_path) == {"ants": (0, 2, 1), "bag": (0, 2, 2)}
    assert find_sequences(tmp_path)[0].attributes == ("occlusion",)


def test_plain_folders(tmp_path):
    for video, truth in [
        ("a/x/v.mp4", "a/x/labels.csv"),
        ("b/x/v.mkv", "b/x/gt.txt"),
        ("c/one.mp4", "c/one.txt"),
    ]:
        write_video(tmp_path / video, frames(3))
        write_boxes(tmp_path / truth, boxes(3))
    (tmp_path / "a/x/README.txt").write_text("about")
    assert outline(tmp_path) == dict.fromkeys(["a-x", "b-x", "one"], (0, 3, 3))
    assert list(outline(tmp_path / "a/x")) == ["x"]


def test_flat_folders(tmp_path):
    for name in ("groundtruth/a.txt", "groundtruth/b.txt", "results/theirs/a.txt"):
        write_boxes(tmp_path / name, boxes(3))
    assert [sequence.name for sequence in find_sequences(tmp_path)] == ["a", "b"]
    write_pictures(tmp_path / "groundtruth/a", frames(12))
    paired, unpaired = find_sequences(tmp_path)
    assert (paired.frames.name, "no video" in unpaired.fault) == ("a", True)


@pytest.mark.parametrize(
    ("truths", "cause"),
    [
        ({"groundtruth.txt": 2}, r"groundtruth\.txt has 2 rows of boxes, but there are 3 frames"),
        ({"groundtruth.txt": 1}, "1 rows of boxes, but there are 3"),
        ({"a.txt": 3, "b.txt": 3}, "both a.txt and b.txt"),
        ({}, "no box file"),
    ],
)
def test_broken_sequence_is_found_and_says_why(tmp_path, truths, cause):
    write_video(tmp_path / "x/v.mp4", frames(3))
    for name, rows in truths.items():
        write_boxes(tmp_path / "x" / name, boxes(rows))
    (sequence,) = find_sequences(tmp_path)
    with pytest.raises(InputError, match=cause):
        sequence.load()
