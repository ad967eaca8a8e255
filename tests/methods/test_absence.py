"""`default` while its target is gone, and the measures of that."""

import gap_clips as gaps
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from staged_clips import occlusion_clip, turning_clip

from keepsight import Box, Tracker
from keepsight.core.box import overlap
from keepsight.core.frame import Frame
from keepsight.methods.default.tiles import Tiles


@pytest.fixture
def footage(clip):
    return gaps.Footage(clip[0], np.array(clip[1], float))


@pytest.fixture
def other():
    frames, boxes, *_ = zip(*turning_clip(0), strict=True)
    return gaps.Footage(frames, np.array(boxes, float))


def follow(scenes, **settings):
    tracker = Tracker(scenes[0].frame, scenes[0].box, settings=settings)
    return [tracker.update(scene.frame) for scene in scenes[1:]]


def outcome(scenes, estimates):
    tracking = np.array([estimate.status == "tracking" for estimate in estimates])
    return gaps.judge(scenes[1:], np.array([estimate.box for estimate in estimates]), tracking)


def test_a_covered_target_is_reported_and_a_decoy_is_not_taken_up(footage, other):
    scenes = list(gaps.covered(footage, other.target()))
    estimates = follow(scenes)
    reported, found, resisted = outcome(scenes, estimates)
    assert (reported > 0.9, found, resisted) == (True, True, True)
    assert [estimates[index].status for index in (42, 67)] == ["occluded", "lost"]
    assert estimates[67].confidence < 0.5 < 0.8 < estimates[-1].confidence


def test_a_cut_loses_the_target_at_once(footage, other):
    scenes = list(gaps.cut(footage, other))
    estimates = follow(scenes)
    assert estimates[gaps.BEFORE - 1].status == "lost"
    assert outcome(scenes, estimates)[:2] == (1, True)


def test_a_target_that_returns_far_away_is_found(clip):
    frame, box = clip[0][0], clip[1][0]
    moved = gaps.GapFrame(
        np.roll(frame, (-50, 210), (0, 1)), Box(box.x + 210, box.y - 50, *box[2:])
    )
    scenes = [gaps.GapFrame(frame, box)] * 5 + [moved] * 25
    last = follow(scenes)[-1]
    assert (last.status, overlap(last.box, moved.box) > 0.6) == ("tracking", True)
    assert follow(scenes, search_frame=False)[-1].status == "lost"


def test_the_box_coasts_behind_an_occluder():
    moments = list(occlusion_clip(0))
    pairs = zip(moments[1:], follow(moments), strict=True)
    hidden = [(moment.box, estimate) for moment, estimate in pairs if moment.visible == 0]
    assert {estimate.status for _, estimate in hidden} == {"occluded"}
    truth, ours = np.array(
        [(box.centre, estimate.box.centre) for box, estimate in hidden]
    ).swapaxes(0, 1)
    true_path = truth[-1] - truth[0]
    assert (ours[-1] - ours[0]) @ true_path > 0.2 * true_path @ true_path


@given(st.integers(1, 900), st.integers(1, 900), st.integers(90, 400))
def test_tiles_reach_every_part_of_the_frame(width, height, step):
    tiles = Tiles(Frame(np.empty((height, width, 1)), (0, 0, 0)), Box(3, 3, 9, 9), step, step)
    count = -(-width // step) * -(-height // step)
    centres = np.array([tiles.next().centre for _ in range(4 * count)])
    for point in np.random.default_rng(0).uniform(0, (width, height), (20, 2)):
        assert np.abs(centres - point).max(1).min() <= step / 2


def test_the_gaps_hide_the_target_and_nothing_else(footage, other):
    scenes = list(gaps.covered(footage))
    assert [np.isnan(scene.box.x) for scene in scenes] == [False] * 40 + [True] * 30 + [False] * 40
    frame, box = footage.at(50)
    changed = Box.bounding(np.argwhere((scenes[50].frame != frame).any(2))[:, ::-1])
    assert overlap(changed, box) == pytest.approx(box[2] * box[3] / changed[2] / changed[3])
    assert overlap(changed, box) > 0.4
    assert list(gaps.cut(footage, other))[70].box == footage.at(100)[1]
