import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import box as rectangle

from keepsight.core.box import Box, overlap
from keepsight.core.crop import PADDING, Window, crop
from keepsight.core.frame import Frame
from keepsight.methods.default.ridge import OnlineRidge

boxes = st.builds(Box, st.floats(-50, 50), st.floats(-50, 50), st.floats(1, 90), st.floats(1, 90))
NOISE = np.random.default_rng(0).integers(0, 256, (90, 130, 3), np.uint8)


@given(boxes, boxes)
def test_overlap_equals_shapely(a, b):
    first, second = (rectangle(x, y, x + w, y + h) for x, y, w, h in (a, b))
    assert overlap(a, b) == pytest.approx((first & second).area / (first | second).area, abs=1e-9)


def test_overlap_with_no_box_is_zero():
    assert overlap([[np.nan] * 4, [1, 1, 0, 0]], [1, 1, 5, 5]).tolist() == [0, 0]


@given(st.floats(-80, 140), st.floats(-80, 100), st.floats(0.05, 6), st.floats(0.05, 6))
def test_crop_equals_opencv(left, top, scale, down):
    x, y = np.meshgrid(*(edge + np.arange(0.5, 32) * s for edge, s in ((left, scale), (top, down))))
    nearest = min(scale, down) >= 1.5
    maps = [np.float32(np.floor(along) if nearest else along - 0.5) for along in (x, y)]
    expected = cv2.remap(
        np.float32(NOISE), *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    expected[(x < 0) | (x >= 130) | (y < 0) | (y >= 90)] = PADDING
    result = crop(Frame(NOISE, (2, 1, 0)), Window(left, top, scale, down, 32))
    # OpenCV 4 rounds places to 1/32 of a pixel, which is up to 8 levels on noise.
    assert np.abs(result[::-1].transpose(1, 2, 0) + PADDING - expected).max() <= 8


@given(boxes, st.floats(0.1, 9))
def test_window_round_trip(box, stretch):
    window = Window.around(box, 20, 64, stretch)
    assert window.to_crop(box).size == pytest.approx(20)
    assert window.to_crop(box).centre == pytest.approx((32, 32))
    assert window.to_frame(window.to_crop(box)) == pytest.approx(box, abs=1e-9)


def test_online_ridge_equals_weighted_least_squares():
    rng = np.random.default_rng(0)
    features, goals = (rng.normal(size=(3, 40, n)).astype(np.float32) for n in (6, 2))
    online = OnlineRidge(features[0], goals[0], ridge=0.7, anchor=0.25)
    for lesson in (1, 2):
        online.update(features[lesson], goals[lesson], rate=0.1)
    roots = np.sqrt([0.25 + 0.75 * 0.81, 0.75 * 0.09, 0.75 * 0.1])[:, None, None]
    expected = np.linalg.lstsq(
        np.vstack([*(features * roots), np.sqrt(0.7) * np.eye(6)]),
        np.vstack([*(goals * roots), np.zeros((6, 2))]),
    )[0]
    assert online.weights == pytest.approx(expected, abs=1e-5)
