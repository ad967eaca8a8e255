import numpy as np
import pytest
from helpers import write_boxes, write_pictures

import keepsight
from keepsight import InputError
from keepsight.evaluation.results import read_attributes, result_files
from keepsight.formats import box_file

PERFECT = pytest.approx(20 / 21)
BOXES = [(5 + 9 * frame, 165, 42, 26) for frame in range(12)]


def successes(truth, results):
    scores = keepsight.evaluate(truth, results=[results], workers=1)
    assert scores["left_out"] == []
    sequences = scores["trackers"][results.name]["sequences"]
    return {name: each["success"] for name, each in sequences.items()}


def mot(target=1, end=(1, -1, -1, -1)):
    return [(n, target, x + 1, y + 1, w, h, *end) for n, (x, y, w, h) in enumerate(BOXES, 1)]


def numbered(first):
    rows = [(number, *box) for number, box in enumerate(BOXES, first)]
    return [("frame", *"xywh"), *sorted(rows, key=lambda row: str(row[0]))]


STYLES = {"plain": BOXES, "mot": mot(), "from 0": numbered(0), "from 1": numbered(1)}


@pytest.mark.parametrize("truth", STYLES)
@pytest.mark.parametrize("result", [*STYLES, "vot"])
def test_a_perfect_track_is_perfect_in_any_style(tmp_path, truth, result):
    write_boxes(tmp_path / "truth/a.txt", STYLES[truth])
    write_boxes(tmp_path / "theirs/a.txt", STYLES.get(result, [(1,), *BOXES[1:]]))
    assert successes(tmp_path / "truth", tmp_path / "theirs") == {"a": PERFECT}


def test_each_mot_id_is_a_sequence(tmp_path):
    ignored = mot(3, (0, 7, 1))
    write_boxes(tmp_path / "set/a/gt/gt.txt", mot(1, (1, 1, 1)) + mot(2, (1, 1, 1))[3:8] + ignored)
    write_boxes(tmp_path / "theirs/a.txt", sorted(mot(1) + mot(2)))
    assert successes(tmp_path / "set", tmp_path / "theirs") == {"a.1": PERFECT, "a.2": PERFECT}


def test_no_name_is_guessed_not_to_be_boxes(tmp_path):
    names = ["test1", "train", "night_time", "licenseplate-3", "list", "notes"]
    for name in names:
        write_boxes(tmp_path / f"truth/{name}.txt", BOXES)
        write_boxes(tmp_path / f"theirs/{name}.txt", BOXES)
    write_boxes(tmp_path / "theirs/train_time.txt", [[0.01]] * 12)
    (tmp_path / "truth/about.txt").write_text("Filmed by us.\nRows look like\n1,2,3,4\nand so on.")
    assert successes(tmp_path / "truth", tmp_path / "theirs") == dict.fromkeys(names, PERFECT)


@pytest.mark.parametrize(
    ("files", "names", "expected"),
    [
        (["cam_1", "cam-1"], ["cam-1", "cam_1"], ["cam-1", "cam_1"]),
        (["cam_1"], ["cam-1", "cam_1"], [None, "cam_1"]),
        (["cam.1"], ["cam-1", "cam_1"], [None, None]),
        (["Cam_1", "Cam-1"], ["cam-1", "cam_1"], ["Cam-1", "Cam_1"]),
        (["jogging-1", "Human4_2"], ["Jogging.1", "Human4"], ["jogging-1", "Human4_2"]),
        (["uav_bike1", "uav_car1", "car1"], ["bike1", "car1"], ["uav_bike1", "car1"]),
        (["clip._b_"], ["clip.<b>"], ["clip._b_"]),
    ],
)
def test_an_exact_name_wins(tmp_path, files, names, expected):
    for name in files:
        write_boxes(tmp_path / f"{name}.txt", BOXES)
    found = result_files(tmp_path, names)
    assert [found[name].stem if name in found else None for name in names] == expected


def test_only_lasot_cuts_a_long_result(tmp_path):
    for name in ("cat/cat-1", "other"):
        folder = write_pictures(tmp_path / "set" / name / "img", np.zeros((4, 8, 8, 3), np.uint8))
        write_boxes(folder.with_name("groundtruth.txt"), BOXES[:4])
        write_boxes(tmp_path / "theirs" / f"{folder.parent.name}.txt", BOXES)
    write_boxes(tmp_path / "set/cat/cat-1/out_of_view.txt", [[0] * 4])
    scores = keepsight.evaluate(tmp_path / "set", results=[tmp_path / "theirs"], workers=1)
    assert scores["trackers"]["theirs"]["sequences"]["cat-1"]["success"] == PERFECT
    (fault,) = scores["left_out"]
    assert "other.txt has 12 rows of boxes, but there are 4 frames" in fault["cause"]


def test_a_file_of_many_targets_is_parsed_once(tmp_path, monkeypatch):
    rows = [(n, f"t{target}", *box) for n, box in enumerate(BOXES) for target in range(20)]
    folders = [tmp_path / name for name in ("truth", "a", "b", "c")]
    for folder in folders:
        write_boxes(folder / "clip.csv", [("frame", "target", *keepsight.Box._fields), *rows])
    parsed, read = [], box_file.read_lines
    monkeypatch.setattr(box_file, "read_lines", lambda path: parsed.append(path) or read(path))
    scores = keepsight.evaluate(folders[0], results=folders[1:], workers=1)
    assert (len(scores["sequences"]), len(parsed)) == (20, 4)


@pytest.mark.parametrize(
    "text",
    [
        "sequence,attributes\ncam_1,IV,OCC\ncam-1,\n#7,IV",
        "Our set\n\nSequence name;IV;OCC\ncam_1;TRUE;1,0E+00\n;;\ncam-1;0;\n#7;x;0",
        "Attributes\tSequence\nIV\tcam_1\nOCC\tcam_1\n\tcam-1\nIV\t#7",
    ],
)
def test_attribute_tables(tmp_path, text):
    (path := tmp_path / "a.tsv").write_text(text)
    expected = {"cam_1": ("IV", "OCC"), "cam-1": (), "#7": ("IV",)}
    assert read_attributes(path, list(expected)) == expected
    path.write_text(text.replace("\ncam", '\n"cam', 1).replace("\nOCC", '\n"OCC'))
    with pytest.raises(InputError, match="opens a quote"):
        read_attributes(path, list(expected))
