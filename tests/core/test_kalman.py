import cv2
import numpy as np
import pytest
from filterpy.kalman import KalmanFilter as Oracle
from hypothesis import given
from hypothesis import strategies as st

from keepsight import Box, InputError, KalmanFilter
from keepsight.core.clock import Clock
from keepsight.core.kalman import wrap
from keepsight.methods.siamrpn_kalman.rotation import RotationEstimator


@given(st.integers(0, 999))
def test_equals_filterpy(seed):
    rng = np.random.default_rng(seed)
    ours = KalmanFilter(4, -7, 10, position_noise=2, angle_noise=3, speed_spread=5)
    oracle = Oracle(dim_x=5, dim_z=3)  # its Q is the identity already
    oracle.x, oracle.P = np.array([4.0, -7, 0, 0, 10]), np.diag([4.0, 4, 25, 25, 9])
    oracle.H = np.array([[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 1]])
    for step in rng.uniform(0.2, 4, 8):
        oracle.F[0, 2] = oracle.F[1, 3] = step
        oracle.predict()
        ours.predict(step)
        seen, kind = oracle.H @ oracle.x + rng.normal(0, 4, 3), rng.integers(3)
        if kind == 0:
            surprise = ours.mahalanobis(*seen), ours.log_likelihood(*seen)
            oracle.update(seen, np.diag([4, 4, 9]))
            ours.update(*seen)
            assert surprise == pytest.approx((oracle.mahalanobis, oracle.log_likelihood))
        elif kind == 1:  # no angle is an angle of boundless noise
            oracle.update(seen, np.diag([12, 12, 1e14]))
            ours.update(*seen[:2], doubt=3)
        np.testing.assert_allclose(ours.state, oracle.x, atol=1e-7)
        np.testing.assert_allclose(ours.covariance, oracle.P, atol=1e-7)


@pytest.mark.parametrize("rate", [7, -7])
def test_the_angle_passes_through_a_half_turn(rate):
    point = KalmanFilter(0, 0)
    for angle in range(rate, 120 * rate, rate):
        point.predict()
        point.update(0, 0, angle % 360)
        assert -180 < point.angle <= 180
        assert np.cos(np.radians(point.angle - angle)) > np.cos(np.radians(1))


def test_bad_numbers_are_refused_and_change_nothing():
    point = KalmanFilter(1, 2)
    for cause, call in {
        "step must be above 0": lambda: point.predict(0),
        "y must be a finite": lambda: point.update(1, np.nan),
        "angle must be a finite": lambda: point.update(1, 1, np.inf),
        "position_noise": lambda: KalmanFilter(0, 0, position_noise=-1),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    assert (point.position, point.velocity, point.spread) == ((1, 2), (0, 0), 3)


@given(st.floats(-1e5, 1e5), st.sampled_from([1, 10, 23.976, 30, 60]), st.booleans())
def test_even_stamps_are_steps_of_one(start, rate, in_milliseconds):
    clock, times = Clock(), start + np.arange(30) / rate
    assert {clock.step(time) for time in (times.round(3) if in_milliseconds else times)} == {1}


@given(st.lists(st.floats(-1e300, 1e300) | st.none(), max_size=20))
def test_steps_are_always_positive_and_bounded(times):
    clock = Clock()
    assert all(0.1 <= clock.step(time) <= 30 for time in times)


def test_the_estimator_reads_opencvs_turns():
    noise = np.random.default_rng(0).normal(0, 500, (255, 255)).astype(np.float32)
    picture = cv2.GaussianBlur(noise, (0, 0), 4)
    estimator = RotationEstimator(np.stack([picture] * 3), Box.around(127.5, 127.5, 64, 64))
    for clockwise in range(6, 400, 6):
        matrix = cv2.getRotationMatrix2D((127, 127), -clockwise, 1)
        turned = np.stack([cv2.warpAffine(picture, matrix, (255, 255))] * 3)
        # The centre that it is told is a little off, as a network's is.
        assert abs(wrap(estimator.measure(turned, (129, 126)) - clockwise)) < 1
    assert estimator.measure(np.zeros_like(turned), (127.5, 127.5)) is None
