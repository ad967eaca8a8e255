"""`default` stays on its own target, and says when it cannot know."""

import numpy as np
import pytest
from identity_clips import Clip, Stage, ball_clip, boxes_at, glide, held, twin_clip
from PIL import Image
from staged_clips import make_sprite

from keepsight import Box

SMALL = 320, 180


def changed(stage, share):
    """The stage's sprite, this share of the way to another object's look."""
    other = make_sprite(np.random.default_rng(7), stage.sprite.size)
    return Image.blend(stage.sprite, other, share)


def confidences(estimates):
    return np.array([each.confidence for each in estimates])


@pytest.mark.parametrize(("seed", "apart"), [(0, 1.5), (1, 7)], ids=["near", "far"])
def test_a_twin_that_was_in_view_is_not_taken_up_when_the_target_leaves(seed, apart):
    clip = twin_clip(Stage(seed), apart)
    estimates = clip.follow()
    assert held(estimates, clip.paths[0])[:20].all()
    assert {each.status for each in estimates[35:]} <= {"occluded", "lost"}


@pytest.mark.parametrize("apart", [1.5, 6], ids=["near", "far"])
def test_only_the_distractors_keep_a_hidden_target_off_its_twin(apart):
    stage, target, twin = Stage(1), glide(330 + 120j, 0, 40), glide(330 - 36 * apart + 110j, 1j, 40)
    clip = Clip(stage.film(target[:10], twin[:10]).frames + stage.film(twin[10:]).frames, [target])
    assert {each.status for each in clip.follow()[10:]} <= {"occluded", "lost"}
    unguarded = clip.follow(settings={"distractors": 0})
    assert (unguarded[-1].status, unguarded[-1].box.overlap(twin[-1]) > 0.5) == ("tracking", True)
    assert not any(each.distractors for each in unguarded)


def test_an_estimate_has_the_boxes_of_near_and_far_twins_as_they_move():
    paths = glide(70 + 60j, 1, 30), glide(75 + 115j, 1, 30), glide(330 + 180j, -1.5, 30)
    last = Stage(1).film(*paths).follow()[-1]
    target, near, far = (max(box.overlap(path[-1]) for box in last.distractors) for path in paths)
    assert target < 0.1 < 0.5 < min(near, far)


def test_no_more_distractors_are_followed_than_the_setting_allows():
    clip = Stage(1).film(*(glide(50 + 75 * n + 120j, 1j, 4) for n in range(5)))
    counts = [len(clip.follow(settings={"distractors": n})[-1].distractors) for n in (2, 6)]
    assert counts[0] == 2 < counts[1]


def test_a_small_ball_is_held_at_twice_its_width_a_frame():
    clip = ball_clip(Stage(0, SMALL), side=10, speed=2, frames=30)
    assert held(clip.follow(), clip.paths[0]).mean() > 0.8


def test_a_target_is_held_at_a_low_frame_rate():
    turns = 0.75 * np.arange(20) ** 1.1  # steps of 1.5 to 2 sizes, each in a new direction
    clip = Stage(0).film(boxes_at(200 + 120j + 70 * np.exp(1j * turns)))
    assert held(clip.follow(), clip.paths[0]).mean() > 0.8


def test_a_look_alike_in_another_scene_is_not_trusted_but_the_target_is_again():
    stage, path = Stage(0, SMALL), glide(130 + 90j, 1, 55)
    mirrored = stage.sprite.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    clip = stage.film(path)
    clip.frames[15:35] = Stage(10, SMALL, sprite=mirrored).film(path[15:35]).frames
    estimates = clip.follow()
    assert confidences(estimates[15:35]).max() < 0.5
    assert held(estimates, path)[np.r_[:15, 45:55]].all()


def test_a_somewhat_changed_target_is_trusted_after_a_cut_back_to_its_scene():
    stage, path = Stage(1, SMALL), glide(130 + 90j, 1, 40)
    later = [stage.shoot((changed(stage, 0.4), box)) for box in path[22:]]
    frames = stage.film(path[:15]).frames + [Stage(10, SMALL).shoot()] * 7 + later
    assert held(Clip(frames, [path]).follow(), path)[-5:].all()


def test_a_settled_doubt_does_not_return_when_the_target_changes():
    stage, path = Stage(0, SMALL), glide(130 + 90j, 1, 42)
    looks = (changed(stage, share) for share in np.interp(np.arange(42), [28, 35], [0, 0.85]))
    frames = [stage.shoot(each) for each in zip(looks, path, strict=True)]
    frames[12:17] = [stage.shoot()] * 5
    assert held(Clip(frames, [path]).follow(), path)[24:].mean() > 0.9


def test_a_sudden_jump_to_an_unknown_twin_is_not_trusted_at_once():
    stage, target, twin = Stage(0, SMALL), glide(130 + 90j, 0, 13), glide(180 + 90j, 0, 13)
    frames = [*stage.film(target[:12]).frames, stage.shoot((changed(stage, 0.2), twin[12]))]
    assert not Clip(frames, [target]).follow()[-1].trusted


@pytest.mark.parametrize("seed", [1, 2])
def test_twins_that_meet_rest_and_part_leave_a_doubt(seed):
    times = np.arange(60)
    way = 3 * (times.clip(None, 20) - (times - 32).clip(0))
    estimates = Stage(seed).film(boxes_at(140 + 120j + way), boxes_at(260 + 120j - way)).follow()
    assert all(each.trusted for each in estimates[:10])
    assert np.mean([each.trusted for each in estimates[42:]]) < 0.3


def test_a_target_that_was_hidden_beside_its_twin_is_trusted_again():
    stage, target, twin = Stage(0, SMALL), glide(130 + 90j, 0, 45), glide(180 + 90j, 0, 45)
    clip = stage.film(target, twin)
    clip.frames[12:16] = stage.film(twin[12:16]).frames
    estimates = clip.follow()
    assert not held(estimates, twin).any()
    assert held(estimates, target)[-5:].all()


@pytest.mark.parametrize("seed", [0, 2])
def test_a_box_that_suddenly_outgrows_its_target_is_doubted_until_it_shrinks(seed):
    stage = Stage(seed, SMALL)
    whole = Image.blend(stage.sprite, make_sprite(stage.rng, stage.sprite.size), 0.7)
    sides = np.interp(np.arange(42), [11, 16, 25, 30], [30, 66, 66, 30])
    path = [Box.around(160, 90, side, side) for side in sides]
    looks = (Image.blend(stage.sprite, whole, (side - 30) / 36) for side in sides)
    clip = Clip([stage.shoot(each) for each in zip(looks, path, strict=True)], [path])
    estimates = clip.follow()
    assert confidences(estimates[20:26]).max() < 0.5
    assert held(estimates, path)[np.r_[:12, 38:42]].all()


@pytest.mark.parametrize(("seed", "speed"), [(0, 6), (1, 0.7), (2, 0.7)])
def test_a_target_that_has_left_the_frame_is_not_tracking(seed, speed):
    gone = round(45 / speed)  # the first frame that shows none of it
    clip = Stage(seed, (240, 160)).film(glide(213 + 80j, speed, gone + 20))
    estimates = clip.follow()
    assert estimates[2].trusted
    assert {each.status for each in estimates[gone + 4 :]} <= {"occluded", "lost"}
    assert estimates[-1].confidence < 0.5


def test_a_box_that_is_mostly_outside_the_frame_is_not_tracking_whatever_its_score():
    clip = Stage(1, (240, 160)).film(glide(213 + 80j, 1, 46))
    estimates = clip.follow(settings={"tracking_above": 0, "distractors": 0})
    assert {each.status for each in estimates[:25]} == {"tracking"}
    assert "occluded" in {each.status for each in estimates[25:]}
