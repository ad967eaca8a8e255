"""Each part of `default` does its job, on footage that needs that part."""

from dataclasses import replace

import numpy as np
import pytest
from identity_clips import Clip, Stage, glide, held
from PIL import Image
from staged_clips import make_sprite

from keepsight import Box
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.methods.default.appearance import Appearance
from keepsight.methods.default.method import WEIGHTS
from keepsight.methods.default.search import Searcher
from keepsight.methods.default.settings import DefaultSettings

SIZE = 240, 180
FIRST = Box.around(120, 90, 36, 36)
NO_LEARNING = {"filter_rate": 0, "template_share": 0}


@pytest.fixture
def stage():
    return Stage(1, SIZE)


def follow(frames, box=FIRST, **settings):
    """With no distractors, which would make up for some of the other parts."""
    return Clip(frames, [[box]]).follow(settings={"distractors": 0} | settings)


def changed(stage, share):
    """The target in its first place, this share of the way to another object's look."""
    other = make_sprite(np.random.default_rng(7), stage.sprite.size)
    return Image.blend(stage.sprite, other, share), FIRST


def changing(stage):
    return [stage.shoot(changed(stage, min(1, number / 30))) for number in range(42)]


@pytest.mark.parametrize("other", NO_LEARNING, ids=["template", "filter"])
def test_learning_keeps_up_with_a_changing_target(stage, other):
    frames = changing(stage)
    learning, fixed = (
        np.mean([each.confidence for each in follow(frames, **settings)[-10:]])
        for settings in ({other: 0}, NO_LEARNING)
    )
    assert learning > fixed + 1e-4


def test_nothing_is_learnt_from_frames_that_score_under_the_gate(stage):
    frames = changing(stage)[:16]
    assert follow(frames, learn_above=1) == follow(frames, learn_above=1, **NO_LEARNING)


def test_nothing_is_learnt_from_a_look_alike_in_another_scene(stage):
    elsewhere = Stage(11, SIZE, sprite=changed(stage, 0.5)[0])
    frames = [stage.shoot(FIRST), *elsewhere.film([FIRST] * 14).frames]
    assert follow(frames) == follow(frames, **NO_LEARNING)


@pytest.mark.parametrize(("wider", "taller"), [(1.7, 1.7), (0.6, 0.6), (1.5, 0.8)])
def test_the_size_follows_the_target(stage, wider, taller):
    path = [Box.around(120, 90, 36 * wider**t, 36 * taller**t) for t in np.linspace(0, 1, 20)]
    assert follow(stage.film(path).frames)[-1].box[2:] == pytest.approx(path[-1][2:], rel=0.15)


def test_a_sudden_change_of_size_is_damped(stage):
    frames = stage.film([FIRST, Box.around(120, 90, 56, 56)]).frames
    assert 38 < follow(frames)[-1].box.width < follow(frames, size_rate=1)[-1].box.width - 4


def test_the_size_penalty_prefers_a_twin_of_the_same_size_to_a_nearer_large_one(stage):
    same, large = FIRST.moved(-28), Box.around(141, 90, 50, 50)
    frames = [stage.shoot(FIRST), stage.shoot(same, large)]
    assert follow(frames, size_penalty=8)[-1].box.overlap(same) > 0.5
    assert follow(frames, size_penalty=1e-6)[-1].box.overlap(large) > 0.5


def test_the_window_prefers_a_changed_target_nearby_to_a_clear_twin_further_off(stage):
    frames = [stage.shoot(FIRST), stage.shoot(twin := FIRST.moved(45), changed(stage, 0.3))]
    assert follow(frames)[-1].box.overlap(FIRST) > 0.5
    assert follow(frames, window=50)[-1].box.overlap(twin) > 0.5


def test_the_motion_model_carries_the_box_through_a_gap(stage):
    path = glide(30 + 90j, 4, 36)
    frames = stage.film(path[:28]).frames + [stage.shoot()] * 8
    last = follow(frames, path[0])[-1]
    assert (last.status, last.box.overlap(path[-1]) > 0.5) == ("occluded", True)
    assert follow(frames, path[0], motion=0)[-1].box.overlap(path[-1]) < 0.3


def test_the_search_is_small_for_a_clear_target_and_large_for_a_hidden_one(stage, monkeypatch):
    sides, search = [], Searcher.search

    def noted(self, frame, size, *place):
        sides.append(size.grid.search)
        return search(self, frame, size, *place)

    monkeypatch.setattr(Searcher, "search", noted)
    follow(stage.film([FIRST] * 16).frames + [stage.shoot()] * 3, search_frame=False)
    small, middle, large = sorted(set(sides))
    assert set(sides[4:16]) == {small, middle}
    assert sides[-3:] == [large] * 3


def test_a_lost_target_is_found_far_away():
    stage, path = Stage(1), [FIRST] * 5 + [FIRST.moved(230 + 100j)] * 30
    frames = stage.film(path).frames
    frames[5:10] = [stage.shoot()] * 5
    assert held(follow(frames), path)[-5:].all()


def test_other_colours_lower_the_evidence(stage):
    model, frame = load_model("default", Runtime(WEIGHTS)), Frame(stage.shoot(FIRST), (2, 1, 0))
    first = Searcher(model, frame, FIRST, DefaultSettings()).first
    negative = replace(first, scores=replace(first.scores, pixels=-first.scores.pixels))
    same, other = (Appearance(first).evidence(c, FIRST, hidden=False) for c in (first, negative))
    assert other < same - 0.5


def test_the_confidence_falls_with_the_likeness_and_comes_back(stage):
    shown, unlike = [stage.shoot(FIRST)] * 6, stage.shoot(changed(stage, 0.7))
    clear, changed_look = (follow([*shown, last])[-1] for last in (shown[0], unlike))
    assert (clear.status, changed_look.status) == ("tracking", "tracking")
    assert clear.confidence > max(0.8, changed_look.confidence + 0.005)
    estimates = follow(shown + [stage.shoot()] * 10 + shown * 2)
    assert estimates[15].confidence < 0.4 < 0.7 < estimates[-1].confidence
