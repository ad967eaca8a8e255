"""What every method must do, and what sets the papers' methods apart."""

import numpy as np
import pytest
from helpers import read_rows, write_video
from staged_clips import look_alike_clip, occlusion_clip, turning_clip

import keepsight
from keepsight import InputError, Tracker
from keepsight.core.box import overlap
from keepsight.core.kalman import wrap
from keepsight.methods import METHODS, find_method
from keepsight.rendering.overlay import Overlay

every_method = pytest.mark.parametrize("method", METHODS)


def track(moments, method):
    tracker = Tracker(moments[0].frame, moments[0].box, method=method)
    return [tracker.update(moment.frame) for moment in moments[1:]]


@every_method
def test_follows_a_moving_target(clip, method):
    frames, boxes = clip
    tracker, timed = (Tracker(frames[0], boxes[0], method=method) for _ in range(2))
    for number in range(1, 20):
        estimate = tracker.update(frames[number])
        assert overlap(estimate.box, boxes[number]) > 0.5
        assert (estimate.status, 0 <= estimate.confidence <= 1) == ("tracking", True)
        assert {type(value) for value in (*estimate.box, estimate.confidence)} == {float}
        assert timed.update(frames[number], time=5 + number / 30) == estimate


@every_method
@pytest.mark.parametrize(
    "box", [(-20, 120, 40, 40), (10, 140, 300, 4), (60, 150, 1, 1), (-999, 0, 3200, 1)], ids=str
)
def test_odd_boxes_give_finite_answers(clip, method, box):
    tracker = Tracker(clip[0][0], box, method=method)
    for frame in clip[0][1:4]:
        estimate = tracker.update(frame)
        assert np.isfinite([*estimate.box, estimate.confidence]).all()
        assert min(estimate.box[2:]) > 0.99


@every_method
def test_black_frames_end_lost_with_a_bounded_box(clip, method):
    tracker = Tracker(clip[0][0], clip[1][0], method=method)
    estimates = [tracker.update(np.zeros_like(clip[0][0])) for _ in range(40)]
    assert "tracking" not in {estimate.status for estimate in estimates}
    assert estimates[-1].status == "lost"
    assert 0.5 < estimates[-1].box.size / clip[1][0].size < 2


def test_wrong_options_are_refused(clip):
    for cause, options in {
        "takes no weights": {"method": "kcf", "weights": find_method("cfnet").weights},
        "model for cfnet, not siamfc": {
            "method": "siamfc",
            "weights": find_method("cfnet").weights,
        },
        "must be a DCFSettings": {"method": "dcf", "settings": keepsight.KCFSettings()},
        "cells must be from 8 to 128": {"method": "kcf", "settings": {"cells": 10**6}},
    }.items():
        with pytest.raises(InputError, match=cause):
            Tracker(clip[0][0], clip[1][0], **options)


def test_bundled_models_are_small():
    for method, megabytes in {"siamrpn": 8, "siamfc": 3, "cfnet": 3}.items():
        assert find_method(method).weights.stat().st_size <= megabytes * 1e6


@pytest.mark.parametrize("seed", range(3))
def test_occlusion_clips_are_as_described(seed):
    moments = list(occlusion_clip(seed))
    hidden = [moment for moment in moments if moment.visible < 0.5]
    assert 12 <= len(hidden) <= 18
    assert min(moment.visible for moment in hidden) == 0
    assert (
        1.7 < np.hypot(*np.subtract(hidden[-1].box, hidden[0].box)[:2]) / hidden[0].box.width < 3.1
    )
    assert moments[0].visible == moments[-1].visible == 1
    assert np.array_equal(next(occlusion_clip(seed)).frame, moments[0].frame)
    assert min(moment.visible for moment in look_alike_clip(seed)) < 0.3


def test_fusion_keeps_a_hidden_target_more_often_than_the_network():
    clips = [list(occlusion_clip(seed)) for seed in range(5)]
    alone, fused = (
        sum(overlap(track(clip, method)[-1].box, clip[-1].box) > 0.5 for clip in clips)
        for method in ("siamrpn", "siamrpn-kalman")
    )
    assert fused >= max(4, alone + 1)


def test_the_fused_box_is_equation_21():
    for estimate in track(list(look_alike_clip(0))[:20], "siamrpn-kalman"):
        (x1, k1), (x2, k2) = estimate.network, estimate.motion
        assert estimate.box == pytest.approx((k1 * np.array(x1) + k2 * np.array(x2)) / (k1 + k2))
    assert 0 < k2 < k1


def test_the_prediction_follows_the_timestamps():
    moments = list(look_alike_clip(1))
    misses = []
    for gap in (3, 1):  # the truth, and as if no frame were dropped
        tracker = Tracker(moments[0].frame, moments[0].box, method="siamrpn-kalman")
        for number in range(1, 14):
            tracker.update(moments[number].frame, time=number / 25)
        predicted = tracker.update(moments[16].frame, time=(13 + gap) / 25).motion.box
        misses.append(np.hypot(*np.subtract(predicted.centre, moments[16].box.centre)))
    assert misses[0] < misses[1] / 2


def test_the_angle_reaches_the_csv(run, tmp_path):
    moments = list(turning_clip(3))
    video = write_video(tmp_path / "clip.mp4", [moment.frame for moment in moments])
    outputs = ["-o", tmp_path / "track.csv", "--render", tmp_path / "track.mp4"]
    box = ",".join(map(str, moments[0].box))
    assert run("track", video, "--box", box, "--method", "siamrpn-kalman", *outputs)[0] == 0
    rows = read_rows(tmp_path / "track.csv")[1:]
    errors = [wrap(float(r["angle"]) - m.angle) for r, m in zip(rows, moments[1:], strict=True)]
    assert np.median(np.abs(errors)) < 5
    assert keepsight.read_video(tmp_path / "track.mp4").length() == len(moments)


def test_the_overlay_shows_both_fused_boxes_and_the_angle():
    pixels, box = np.zeros((200, 200, 3), np.uint8), keepsight.Box(80, 80, 40, 40)
    network, motion = (keepsight.Opinion(box._replace(x=x), 0.5) for x in (20, 140))
    estimate = keepsight.Estimate(box, 0.9, keepsight.Status.TRACKING, 90, network, motion)
    Overlay().draw(pixels, [keepsight.Row(0, None, "1", estimate, False)])
    assert pixels[100, [20, 80, 180]].tolist() == [[255, 220, 0], [90, 230, 60], [255, 80, 255]]
    assert (pixels[100, 110].any(), pixels[100, 90].any()) == (True, False)  # a needle to the right
