"""`MultiTracker`: its interface, and that no two targets hold one object."""

import copy
import math
import pickle
from itertools import combinations

import numpy as np
import pytest
from identity_clips import Stage, boxes_at, crowd_clip, glide, held
from PIL import Image

from keepsight import Box, Estimate, InputError, MultiTracker, Tracker
from keepsight.multi_tracker import MOST_TARGETS

SIZE = 320, 180
ALONE = {"distractors": 0}  # so that only the exclusion keeps a target off its twin


@pytest.fixture(scope="module")
def pair():
    """Two twins side by side. The second has left the frame by frame 14."""
    return Stage(1, SIZE).film(glide(235 + 70j, 0.3, 30), glide(280 + 110j, 4.5, 30))


def start(clip, frame=None, **options):
    boxes = {name: path[0] for name, path in zip("abcde", clip.paths, strict=False)}
    return MultiTracker(clip.frames[0] if frame is None else frame, boxes, **options)


def follow(trackers, frames):
    found = [trackers.update(frame) for frame in frames]
    return {name: [each[name] for each in found] for name in trackers.names}


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_target_that_leaves_does_not_take_anothers_object(pair, order):
    paths = dict(zip("ab", pair.paths, strict=True))
    trackers = MultiTracker(pair.frames[0], {n: paths[n][0] for n in order}, settings=ALONE)
    found = follow(trackers, pair.frames[1:])
    assert held(found["a"], paths["a"][1:]).all()
    assert {each.status for each in found["b"][15:]} <= {"occluded", "lost"}
    alone = Tracker(pair.frames[0], paths["b"][0], settings=ALONE)
    *_, last = map(alone.update, pair.frames[1:])
    assert last.box.overlap(paths["a"][-1]) > 0.5


def test_a_crowd_never_has_two_tracks_on_one_object():
    clip = crowd_clip(Stage(0, (320, 240)), count=4, frames=50)
    found = follow(start(clip, settings=ALONE), clip.frames[1:])
    for estimates in zip(*found.values(), strict=True):
        boxes = [each.box for each in estimates if each.status == "tracking"]
        assert all(one.overlap(other) < 0.7 for one, other in combinations(boxes, 2))
    assert np.mean([each.status == "tracking" for own in found.values() for each in own]) > 0.6


@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize("part", [(2, 0, 56, 40), (10, 4, 60, 60)], ids=["nested", "overlapping"])
def test_nested_and_overlapping_targets_both_go_on(part, added):
    body = glide(100 + 90j, 2, 12, side=60)
    head = [Box(box.x + part[0], box.y + part[1], *part[2:]) for box in body]
    frames = Stage(1, SIZE).film(body).frames
    trackers = MultiTracker(frames[0], {"body": body[0]} | ({} if added else {"head": head[0]}))
    trackers.update(frames[1])
    if added:
        trackers.add("head", frames[1], head[1])
    found = follow(trackers, frames[2:])
    assert held(found["body"], body[2:]).all()
    assert held(found["head"], head[2:]).all()


def test_a_target_gives_way_when_another_is_corrected_onto_its_object(pair):
    trackers, path = start(pair, settings=ALONE), pair.paths[0]
    follow(trackers, pair.frames[1:18])
    trackers.correct("b", pair.frames[17], path[17])
    found = follow(trackers, pair.frames[18:])
    assert held(found["b"], path[18:]).all()
    assert not held(found["a"], path[18:]).any()


def test_a_removed_target_frees_its_object(pair):
    trackers = start(pair, settings=ALONE)
    follow(trackers, pair.frames[1:15])
    trackers.remove("a")
    assert follow(trackers, pair.frames[15:])["b"][-1].box.overlap(pair.paths[0][-1]) > 0.5


@pytest.mark.parametrize("method", ["kcf", "siamrpn-kalman"])
def test_other_methods_stay_independent(pair, method):
    trackers = start(pair, method=method)
    trackers.update(pair.frames[1])
    trackers.correct("b", pair.frames[1], pair.paths[0][1])
    alone = Tracker(pair.frames[1], pair.paths[0][1], method=method)
    found = follow(trackers, pair.frames[2:5])
    assert found["a"] == pair._replace(frames=pair.frames[:5]).follow(method=method)[2:]
    assert found["b"] == [alone.update(frame) for frame in pair.frames[2:5]]


@pytest.mark.parametrize("far", [{}, {"far": (10, 10, 30, 30)}], ids=["alone", "with another"])
def test_an_undisputed_target_gets_a_trackers_estimates_by_the_timestamps(far):
    path = glide(120 + 120j, 4, 44)
    first, *frames = Stage(1, SIZE).film(path).frames
    trackers = MultiTracker(first, {"a": path[0]} | far, settings=ALONE)
    tracker = Tracker(first, path[0], settings=ALONE)
    for number in [*range(26), 32, 33]:
        frame, time = frames[number], number / 25
        assert trackers.update(frame, time=time)["a"] == tracker.update(frame, time=time)


def test_targets_are_added_corrected_and_removed(pair):
    (a, b), frames = pair.paths, pair.frames
    trackers = MultiTracker(frames[0], {})
    assert trackers.update(frames[1]) == {}
    assert trackers.add("z", frames[1], a[1]) == Estimate.given(a[1])
    trackers.add("y", frames[1], (20, 20, 30, 30))
    assert list(trackers.update(frames[2])) == trackers.names == ["z", "y"]
    assert trackers.correct("y", frames[2], np.array(b[2])) == Estimate.given(b[2])
    assert trackers.update(frames[3])["y"].box.overlap(b[3]) > 0.6
    trackers.remove("z")
    assert list(trackers.update(frames[4])) == trackers.names == ["y"]
    trackers.add("z", frames[4], a[4])
    assert trackers.update(frames[5])["z"].box.overlap(a[5]) > 0.6


def test_a_refused_call_changes_nothing(pair):
    trackers, frame, box = start(pair), pair.frames[1], pair.paths[0][1]
    trackers.update(frame, time=0.04)
    untouched = copy.copy(trackers)
    for cause, call in [
        ("'a' already", lambda: trackers.add("a", frame, box)),
        ("four numbers", lambda: trackers.add("c", frame, box[:3])),
        ("first was 320x180", lambda: trackers.add("c", frame[1:], box)),
        ("no target called 'c'", lambda: trackers.correct("c", frame, box)),
        ("outside the frame", lambda: trackers.correct("a", frame, box.moved(900))),
        ("not None", lambda: trackers.correct("a", None, box)),
        ("no target called 'c'", lambda: trackers.remove("c")),
        ("first was 320x180", lambda: trackers.update(frame[1:], time=9)),
        ("uint8", lambda: trackers.update(frame / 255, time=9)),
        ("time must be", lambda: trackers.update(frame, time=math.nan)),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert follow(trackers, pair.frames[2:6]) == follow(untouched, pair.frames[2:6])


@pytest.mark.parametrize(
    ("cause", "boxes", "options"),
    [
        ("by name", [(1, 1, 9, 9)], {}),
        ("at least 1 pixel", {"a": (1, 1, 0, 9)}, {}),
        ("up to 1000 targets", dict.fromkeys(map(str, range(MOST_TARGETS + 1)), (1, 1, 9, 9)), {}),
        ("nothing", {}, {"method": "nothing"}),
        ("nothing", {}, {"settings": {"nothing": 1}}),
        ("channels", {}, {"channels": "yuv"}),
        ("missing.keepsight", {"a": (1, 1, 9, 9)}, {"weights": "missing.keepsight"}),
    ],
)
def test_a_wrong_start_is_refused(pair, cause, boxes, options):
    with pytest.raises(InputError, match=cause):
        MultiTracker(pair.frames[0], boxes, **options)


def test_a_target_past_the_limit_is_not_added(pair, monkeypatch):
    monkeypatch.setattr("keepsight.multi_tracker.MOST_TARGETS", 2)
    trackers = start(pair, method="kcf")
    with pytest.raises(InputError, match="up to 2 targets"):
        trackers.add("c", pair.frames[0], (1, 1, 9, 9))
    assert trackers.names == ["a", "b"]


def test_copies_and_pickles_go_on_identically(pair):
    trackers = start(pair)
    trackers.add("part", pair.frames[0], Box(*pair.paths[0][0][:3], 26))
    follow(trackers, pair.frames[1:4])
    copies = copy.copy(trackers), copy.deepcopy(trackers), pickle.loads(pickle.dumps(trackers))
    first, *others = (follow(each, pair.frames[4:10]) for each in (trackers, *copies))
    assert others == [first] * 3


def test_pil_images_and_rgb_arrays_give_the_same_estimates(pair):
    rgb = [frame[..., ::-1] for frame in pair.frames[:4]]
    images = list(map(Image.fromarray, rgb))
    expected = follow(start(pair), pair.frames[1:4])
    assert follow(start(pair, images[0]), images[1:]) == expected
    assert follow(start(pair, rgb[0], channels="rgb"), rgb[1:]) == expected


def test_16_bit_frames_keep_the_first_ones_contrast_for_a_later_target(pair):
    frames = [20_000 + 3 * frame.astype(np.uint16) for frame in pair.frames[:7]]
    for frame in frames[1:]:
        frame[:40, :100] = 65_535
    trackers, (a, b) = MultiTracker(frames[0], {"a": pair.paths[0][0]}), pair.paths
    trackers.update(frames[1])
    trackers.add("b", frames[1], b[1])
    found = follow(trackers, frames[2:])
    assert found["a"][-1].box.overlap(a[6]) > 0.6
    assert held(found["b"], b[2:7]).all()


def test_targets_that_meet_rest_and_part_are_both_in_doubt():
    times = np.arange(60)
    way = 3 * (times.clip(None, 20) - (times - 32).clip(0))
    clip = Stage(1).film(boxes_at(140 + 120j + way), boxes_at(260 + 120j - way))
    for estimates in follow(start(clip), clip.frames[1:]).values():
        assert np.mean([each.trusted for each in estimates[42:]]) < 0.3
