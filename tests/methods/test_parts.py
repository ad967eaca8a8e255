"""Each part of the papers' methods does its job, on footage that needs that part."""

import math
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw

from keepsight import Box, Tracker
from keepsight.core.box import overlap
from keepsight.core.motion import Motion
from keepsight.methods.siamrpn.method import RegionProposer

FILTERS, SIAMESE, PROPOSERS = ["dcf", "kcf"], ["siamfc", "cfnet"], ["siamrpn", "siamrpn-kalman"]
FIRST = Box.around(120, 100, 44, 44)


def methods(names):
    return pytest.mark.parametrize("method", names)


@cache
def texture(seed, cells, size, spread):
    noise = np.random.default_rng(seed).normal(128, spread, (*cells, 3)).clip(0, 255)
    return Image.fromarray(noise.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def shot(*boxes, change=0.0, angle=0.0, width=240):
    """A patterned disc in each box. As `change` goes from 0 to 1, it takes another pattern."""
    disc = Image.blend(*(texture(seed, (6, 6), (90, 90), 80) for seed in (1, 2)), change)
    ImageDraw.Draw(disc).ellipse((0, 0, 89, 89), outline="black", width=3)
    ImageDraw.Draw(mask := Image.new("L", disc.size)).ellipse((0, 0, 89, 89), 255)
    disc = disc.rotate(-angle, Image.Resampling.BILINEAR)
    disc.putalpha(mask)
    picture = texture(0, (5, width // 40), (width, 200), 8).copy()
    for x, y, across, down in boxes:
        matrix = (90 / across, 0, -x * 90 / across, 0, 90 / down, -y * 90 / down)
        layer = disc.transform(picture.size, Image.AFFINE, matrix, Image.Resampling.BILINEAR)
        picture.paste(layer, mask=layer)
    return np.asarray(picture)


def moved(x=0.0, y=0.0, wider=1.0, taller=None):
    return Box.around(120 + x, 100 + y, 44 * wider, 44 * (taller or wider))


def track(method, frames, box=FIRST, **settings):
    tracker = Tracker(frames[0], box, method=method, settings=settings)
    return [tracker.update(frame) for frame in frames[1:]]


def last(method, frames, box=FIRST, **settings):
    return track(method, frames, box, **settings)[-1]


def miss(estimate, box):
    return math.dist(estimate.box.centre, box.centre)


@methods([*FILTERS, *SIAMESE, *PROPOSERS])
def test_confidence_and_status_follow_the_targets_presence(method):
    here, gone = shot(FIRST), shot()
    estimates = track(method, [here, here, gone, gone, gone], lost_after=2, tracking_above=0.6)
    assert [each.status for each in estimates] == ["tracking", "occluded", "occluded", "lost"]
    assert estimates[0].confidence > estimates[1].confidence + 0.3


@pytest.mark.parametrize(
    ("method", "cell"), [*((name, 3.9) for name in FILTERS), *((name, 7.8) for name in SIAMESE)]
)
def test_the_peak_is_found_between_cells(method, cell):
    places = [moved(x * cell, y * cell) for x, y in [(0.5, 0), (0, -0.5), (-1.5, 0), (0, 1.5)]]
    misses = [miss(last(method, [shot(FIRST), shot(box)]), box) for box in places]
    assert np.mean(misses) < 0.35 * cell


@pytest.mark.parametrize(
    ("method", "rate"), [("dcf", "rate"), ("kcf", "rate"), ("cfnet", "template_rate")]
)
def test_online_learning_keeps_up_with_a_changing_target(method, rate):
    frames = [shot(FIRST, change=min(1, number / 16)) for number in range(33)]
    options = {"tracking_above": 0, **({"learn_every": 1} if method == "cfnet" else {})}
    usual, frozen = (last(method, frames, **options, **more) for more in ({}, {rate: 0}))
    assert 1 - usual.confidence < 0.9 * (1 - frozen.confidence)


def test_cfnet_learns_nothing_while_the_target_is_gone():
    frames, still = [shot(FIRST), *[shot()] * 8, shot(FIRST)], {"window": 1, "scale_rate": 0}
    assert last("cfnet", frames, **still) == last("cfnet", frames, template_rate=0, **still)


def test_cfnet_learns_no_more_often_than_it_is_told():
    frames = [shot(FIRST), *[shot(FIRST, change=0.3)] * 5]
    frozen = track("cfnet", frames, template_rate=0)
    same = [a == b for a, b in zip(track("cfnet", frames, learn_every=3), frozen, strict=True)]
    assert same == [True, True, True, False, False]


def test_a_narrower_gaussian_kernel_is_stricter():
    frames = [shot(FIRST), shot(FIRST, change=0.6)]
    narrow, wide = (last("kcf", frames, kernel_sigma=sigma).confidence for sigma in (0.02, 0.5))
    assert narrow < 0.8 * wide


@methods(FILTERS)
def test_the_ridge_shrinks_the_response(method):
    usual, heavy = (last(method, [shot(FIRST)] * 2, ridge=ridge) for ridge in (1e-4, 1))
    assert usual.confidence > 0.9 > 2 * heavy.confidence


@methods([*SIAMESE, *PROPOSERS])
@pytest.mark.parametrize("growth", [1.5, 1 / 1.5])
def test_the_size_follows_the_target(method, growth):
    frames = [shot(moved(wider=growth ** min(1, number / 24))) for number in range(31)]
    assert 0.5 < math.log(last(method, frames).box.size / FIRST.size, growth) < 1.4


@methods(SIAMESE)
def test_the_scale_search_is_penalised_damped_and_spaced(method):
    def growth(**settings):
        frames = [shot(FIRST), shot(moved(wider=1.25))]
        settings = {"scale_every": 1, "scale_step": 1.2, "scale_rate": 0.5} | settings
        return last(method, frames, **settings).box.size / FIRST.size

    assert growth() == pytest.approx(1.1)
    assert growth(scale_penalty=0.3) == growth(scale_every=2) == pytest.approx(1)


@methods([*SIAMESE, *PROPOSERS])
def test_the_window_prefers_a_faint_target_nearby_to_a_clear_one_far_off(method):
    far = moved(36)
    alone, both = shot(far), shot(far, moved(-8))
    frames = [(alone * (1 - s) + both * s).astype("u1") for s in np.geomspace(0.02, 1, 9)]
    usual, without = (
        sum(miss(last(method, [shot(FIRST), frame], **more), far) < 15 for frame in frames)
        for more in ({}, {"window": 0})
    )
    assert usual < without


@methods(PROPOSERS)
def test_the_aspect_follows_the_target(method):
    frames = [shot(moved(wider=1.015**number, taller=0.985**number)) for number in range(21)]
    box = last(method, frames).box
    assert box.width / box.height > 1.2


@methods(PROPOSERS)
def test_calibration_keeps_the_margin_that_the_user_drew(method):
    frames = [shot(FIRST)] * 2
    calibrated, plain = (
        sum(
            1 - overlap(last(method, frames, box, size_rate=1, **more).box, box)
            for box in (moved(wider=0.85), moved(wider=1.2))
        )
        for more in ({}, {"calibrate": False})
    )
    assert calibrated < 0.7 * plain


@methods(PROPOSERS)
def test_a_sudden_change_of_size_is_penalised_and_damped(method):
    def growth(**settings):
        return last(method, [shot(FIRST), shot(moved(wider=1.4))], **settings).box.size - FIRST.size

    free = growth(penalty=0, size_rate=1)
    assert 0 < growth(penalty=0) < 0.3 * free
    assert growth(penalty=1, size_rate=1) < 0.9 * free


@methods(PROPOSERS)
def test_a_sudden_change_of_aspect_is_penalised(method):
    frames = [shot(FIRST), shot(moved(wider=1.4, taller=1 / 1.4))]
    free, held = (last(method, frames, penalty=each, size_rate=1).box for each in (0, 1))
    assert held.width / held.height - 1 < 0.8 * (free.width / free.height - 1)


def crossing(speeds, hidden=()):
    """A target that moves by these steps, and its boxes."""
    boxes = [moved(x) for x in np.cumsum([0, *speeds])]
    width = round(boxes[-1].x) + 200
    return [shot(*[box][n in hidden :], width=width) for n, box in enumerate(boxes)], boxes


def test_fusion_trusts_the_prediction_only_for_steady_motion():
    steady, swaying = (crossing(speeds)[0] for speeds in ([7] * 24, ([7] * 3 + [-7] * 3) * 4))
    k2 = [last("siamrpn-kalman", frames).motion.confidence for frames in (steady, swaying)]
    assert k2[0] > 0.3 > 0.05 > k2[1]


def test_fusion_searches_ahead_of_a_fast_target():
    frames, boxes = crossing([14] * 36)
    tracker = Tracker(frames[0], FIRST, method="siamrpn-kalman")
    for number, frame in enumerate(frames[1:30], 1):
        tracker.update(frame, time=number)
    assert overlap(tracker.update(frames[36], time=36).network.box, boxes[36]) > 0.5


def test_fusion_coasts_through_a_gap_and_goes_back_if_the_target_stays_away():
    frames, boxes = crossing([7] * 34, hidden=range(23, 35))
    estimates = track("siamrpn-kalman", frames, lost_after=10)
    assert miss(estimates[31], boxes[32]) < 22
    assert estimates[31].motion.confidence < 0.9 * estimates[22].motion.confidence
    assert miss(estimates[32], boxes[22]) < 10
    assert math.dist(estimates[33].motion.box.centre, estimates[32].box.centre) < 1


def with_scores(monkeypatch, frames, scores):
    """The fusion's estimates, were the network to give these scores."""
    propose, given = RegionProposer.propose, iter(scores)
    with monkeypatch.context() as patch:
        patch.setattr(RegionProposer, "propose", lambda *a: propose(*a)._replace(score=next(given)))
        return track("siamrpn-kalman", frames)


def test_k1_drops_with_a_fall_in_score_until_that_score_is_usual(monkeypatch):
    first, *_, later = with_scores(monkeypatch, [shot(FIRST)] * 31, [0.8] * 30)
    assert 1.3 * first.network.confidence < later.network.confidence < 0.8


def test_it_takes_a_higher_score_to_stop_coasting_than_to_avoid_it(monkeypatch):
    frames = crossing([7] * 30)[0]
    observing, coasting = (
        with_scores(monkeypatch, frames, [1.0] * 22 + [dip] + [0.92] * 7)[-1].motion.confidence
        for dip in (0.92, 0.6)
    )
    assert coasting < 0.8 * observing


def test_fusion_loosens_the_window_when_the_score_falls():
    far = moved(56)
    frames = [shot(FIRST), shot(FIRST), shot(), shot(far)]
    assert miss(last("siamrpn-kalman", frames, window=0.8), far) < 10
    assert miss(last("siamrpn", frames, window=0.8), far) > 10


def test_the_angle_is_kept_while_the_target_changes():
    frames = [shot(FIRST, change=number / 30, angle=4 * number) for number in range(31)]
    assert last("siamrpn-kalman", frames, observe_above=0).angle == pytest.approx(120, abs=15)


def test_a_turn_is_noticed_after_a_rest():
    frames = [shot(FIRST, angle=-2 * max(0, number - 8)) for number in range(24)]
    assert last("siamrpn-kalman", frames).angle == pytest.approx(-30, abs=3)


def test_the_motion_model_is_the_same_at_any_scale():
    def run(scale):
        motion = Motion(Box(0, 0, scale, scale), 64, 6)
        for number in range(1, 20):
            motion.predict(1)
            motion.observe(Box(scale * number**1.2 / 9, 0, scale, scale))
        return motion.centre[0] / scale, motion.spread, motion.reach, motion.skill

    assert run(10) == pytest.approx(run(400))
