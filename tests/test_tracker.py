import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import keepsight
from keepsight import DefaultSettings, InputError, Tracker
from keepsight.core.box import overlap
from keepsight.datasets.synthetic import drifting_fish
from keepsight.methods.default.method import WEIGHTS


def track(frames, box, **options):
    tracker = Tracker(frames[0], box, **options)
    return [tracker.update(frame) for frame in frames[1:]]


def test_follows_a_moving_target(clip):
    frames, boxes = clip
    estimates = track(frames, boxes[0])
    assert overlap([estimate.box for estimate in estimates], boxes[1:]).min() > 0.6
    assert {estimate.status for estimate in estimates} == {"tracking"}
    assert all(0.5 < estimate.confidence <= 1 for estimate in estimates)
    assert {type(value) for estimate in estimates for value in estimate.box} == {float}


def read_only(frame):
    frame = frame.copy()
    frame.flags.writeable = False
    return frame


SAME_FRAMES = {
    "bgra": lambda frame: np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]),
    "uint16 times 257": lambda frame: frame.astype(np.uint16) * 257,
    "uint16 times 256": lambda frame: frame.astype(np.uint16) << 8,
    "12 bits in 16": lambda frame: frame.astype(np.uint16) << 4,
    "8 bits in 16": lambda frame: frame.astype(np.uint16),
    "column-major": np.asfortranarray,
    "strided": lambda frame: frame.repeat(2, 1)[:, ::2],
    "read-only": read_only,
    "PIL": lambda frame: Image.fromarray(frame[..., ::-1]),
    "PIL with alpha": lambda frame: Image.fromarray(frame[..., ::-1]).convert("RGBA"),
}


@pytest.mark.parametrize("change", SAME_FRAMES.values(), ids=SAME_FRAMES)
def test_other_frame_types_give_the_same_track(clip, change):
    frames, box = clip[0][:8], clip[1][0]
    assert track([change(frame) for frame in frames], box) == track(frames, box)


def test_rgb_and_gray_give_the_same_track(clip):
    frames, box = clip[0][:8], clip[1][0]
    assert track([frame[..., ::-1] for frame in frames], box, channels="rgb") == track(frames, box)
    gray = [frame[..., 2] for frame in frames]
    expected = track([np.dstack([frame] * 3) for frame in gray], box)
    assert track(gray, box) == track([frame[..., None] for frame in gray], box) == expected


@pytest.mark.parametrize(
    "box",
    [
        np.float32([100.5, 60.25, 40.5, 30.75]),
        (np.int64(100), np.uint8(60), 40, 30),
        (-20, 120, 40, 40),
        (290, 150, 60, 60),
        (10, 140, 300, 4),
        (60, 150, 4, 4),
        (0, 0, 320, 180),
    ],
    ids=str,
)
def test_odd_boxes_stay_on_a_still_scene(clip, box):
    estimates = track([clip[0][0]] * 6, box)
    assert overlap(estimates[-1].box, box) > 0.3


@pytest.mark.parametrize("upright", [False, True])
def test_follows_a_thin_target(clip, upright):
    stripes = np.random.default_rng(0).integers(100, 256, (20, 3)).repeat(15, 0)
    frames = [clip[0][0].copy() for _ in range(15)]
    boxes = np.array([(2 + number, 30 + 2 * number, 300, 4) for number in range(15)])
    for frame, (x, y, width, height) in zip(frames, boxes, strict=True):
        frame[y : y + height, x : x + width] = stripes
    if upright:
        frames, boxes = [frame.swapaxes(0, 1) for frame in frames], boxes[:, [1, 0, 3, 2]]
    assert overlap(track(frames, boxes[0])[-1].box, boxes[-1]) > 0.5


@pytest.mark.parametrize(
    "box",
    [
        (320, 0, 9, 9),
        (-9, 0, 9, 9),
        (5, 5, 0, 9),
        (5, 5, 9, -9),
        (5, 5, np.nan, 9),
        (0.2, 0.3, 0.1, 0.1),
        (0, 0, 1e9, 9),
    ],
    ids=str,
)
def test_bad_box_names_the_box_and_the_frame(clip, box):
    with pytest.raises(InputError, match=rf"box {box[0]:g},{box[1]:g},.*320x180"):
        Tracker(clip[0][0], box)


@pytest.mark.parametrize(
    "box", [None, "1234", (1, 2, 3), np.ones((4, 4)), ("a", 1, 2, 3)], ids=repr
)
def test_what_is_no_box_is_refused(clip, box):
    with pytest.raises(InputError, match=r"^a box is four numbers[^\n]*$"):
        Tracker(clip[0][0], box)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((180, 320, 3), np.float32), "float32"),
        (np.zeros((180, 320, 3), np.int16), "int16"),
        (np.zeros((3, 180, 320), np.uint8), "shape"),
        (np.zeros((0, 0, 3), np.uint8), "shape"),
        (np.zeros((1, 40_000), np.uint8), "32768"),
        (np.zeros((90, 160, 3), np.uint8), "160x90, but the first was 320x180"),
        (None, "not None"),
    ],
)
def test_bad_frame_is_refused_and_changes_nothing(clip, frame, cause):
    frames, boxes = clip
    tracker = Tracker(frames[0], boxes[0])
    with pytest.raises(InputError, match=cause):
        tracker.update(frame)
    assert [tracker.update(frames[1])] == track(frames[:2], boxes[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "choose from default"),
        ({"threads": 0}, "threads"),
        ({"device": "gpu"}, "cpu, cuda or cuda:N"),
        ({"device": "cuda:99"}, "onnxruntime-gpu|cannot use cuda:99"),
        ({"device": "cuda", "method": "kcf"}, "no GPU"),
        ({"channels": "yuv"}, "channels"),
        ({"settings": {"speed": 1}}, "unknown setting 'speed'"),
        ({"settings": {"size_rate": 2}}, "size_rate must be from 0 to 1"),
        ({"settings": {"lost_after": "soon"}}, "whole number"),
        ({"settings": 3}, "DefaultSettings"),
        ({"weights": "nowhere.keepsight"}, "cannot read the model"),
    ],
)
def test_bad_option_is_refused(clip, options, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(clip[0][0], clip[1][0], **options)


def test_settings_take_effect(clip):
    frames, boxes = clip
    estimates = track(frames, boxes[0], settings=DefaultSettings(size_rate=0))
    assert {estimate.box[2:] for estimate in estimates} == {boxes[0][2:]}


def test_black_frames_lose_the_target_until_it_returns(clip):
    frame, box = clip[0][0], clip[1][0]
    *dark, back = track([frame, *[np.zeros_like(frame)] * 300, frame], box)
    assert [dark[0].status, dark[-1].status, back.status] == ["occluded", "lost", "tracking"]
    assert "tracking" not in {estimate.status for estimate in dark}
    assert overlap(dark[-1].box, box) > 0.9


def test_goes_on_from_a_correction_of_another_size(clip):
    frames, boxes = clip
    tracker = Tracker(frames[0], (10, 10, 100, 120))
    tracker.update(frames[1])
    with pytest.raises(InputError):
        tracker.correct(frames[10], (0, 0, 0, 0))
    assert tracker.correct(frames[10], boxes[10]).box == boxes[10]
    assert [tracker.update(frame) for frame in frames[11:]] == track(frames[10:], boxes[10])


def test_trackers_do_not_disturb_each_other(clip):
    frames, starts = clip[0], [clip[1][0], (200, 100, 50, 60)]
    alone = [track(frames, box) for box in starts]
    trackers = [Tracker(frames[0], box) for box in starts]
    in_turn = [[tracker.update(frame) for tracker in trackers] for frame in frames[1:]]
    assert [list(each) for each in zip(*in_turn, strict=True)] == alone
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda box: track(frames, box), starts * 2)) == alone * 2


def test_even_timestamps_change_nothing(clip):
    frames, boxes = clip
    tracker = Tracker(frames[0], boxes[0])
    timed = [tracker.update(frames[n], time=n / 30) for n in range(1, 6)]
    assert timed == track(frames[:6], boxes[0])
    with pytest.raises(InputError, match="time"):
        tracker.update(frames[6], time=float("nan"))


def test_follows_a_large_target_in_a_large_frame():
    frames, boxes = zip(*drifting_fish(8, (1920, 1080)), strict=True)
    assert overlap(track(frames, boxes[0])[-1].box, boxes[-1]) > 0.7


def rewritten(path, changes=None, graph=None):
    with zipfile.ZipFile(WEIGHTS) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | (changes or {})))
        for name in ("template.onnx", "search.onnx"):
            new.writestr(name, graph or old.read(name))


def flipped(path):
    content = bytearray(WEIGHTS.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(WEIGHTS.read_bytes()[:100_000]), "damaged"),
        (flipped, "damaged"),
        (lambda path: rewritten(path, {"format_version": 99}), "newer Keepsight"),
        (lambda path: rewritten(path, {"method": "other"}), "model for other"),
        (lambda path: rewritten(path, {"grid": None}), "damaged"),
        (lambda path: rewritten(path, graph=b"not a graph"), "cannot load"),
    ],
)
def test_wrong_model_file_gets_a_plain_error(clip, tmp_path, make, cause):
    make(path := tmp_path / "model.keepsight")
    with pytest.raises(InputError, match=rf"^[^\n]*{cause}[^\n]*$"):
        Tracker(clip[0][0], clip[1][0], weights=path)


def test_tracking_imports_nothing_heavy():
    code = (
        "import os, sys, keepsight.cli; assert 'numpy' not in sys.modules; import numpy;"
        "frame = numpy.zeros((99, 99), 'uint8');"
        "keepsight.Tracker(frame, (9, 9, 20, 20)).update(frame);"
        "print(sorted({'av', 'cv2', 'reportlab', 'torch'} & set(sys.modules)),"
        "os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[] 1"


def test_every_public_name_exists():
    assert all(getattr(keepsight, name) for name in keepsight.__all__)
