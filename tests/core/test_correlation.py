import itertools
import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keepsight import InputError
from keepsight.core.correlation import Regression, gaussian_kernel, gaussian_peak, hann_window
from keepsight.methods.kcf.hog import hog
from keepsight.methods.kcf.peaks import peak_offset
from keepsight.training.filter_layer import FilterLayer

shapes = st.tuples(st.integers(1, 3), st.integers(2, 7), st.integers(2, 7))


def circulant(features):
    """A row for each cyclic shift of the windowed features."""
    windowed = features.astype(float) * hann_window(features.shape[1:])
    shifts = np.ndindex(features.shape[1:])
    return np.array([np.roll(windowed, (-y, -x), (1, 2)).ravel() for y, x in shifts])


@given(shapes, st.integers(0, 99))
def test_the_linear_filter_is_ridge_regression_on_every_shift(shape, seed):
    first, later = np.random.default_rng(seed).normal(size=(2, *shape)).astype(np.float32)
    samples, goals = circulant(first), gaussian_peak(shape[1:], 1.2).ravel()
    expected = np.linalg.solve(samples.T @ samples + 0.3 * np.eye(first.size), samples.T @ goals)
    regression = Regression(shape[1:], 1.2, 0.3)
    learned = regression.solve(regression.transform(first))
    np.testing.assert_allclose(regression.weights(learned).ravel(), expected, atol=1e-4)
    response = regression.respond(learned, regression.transform(later))
    np.testing.assert_allclose(response.ravel(), circulant(later) @ expected, atol=1e-4)


@given(shapes, st.integers(0, 99))
def test_the_gaussian_filter_is_kernel_ridge_regression(shape, seed):
    first, later = np.random.default_rng(seed).normal(size=(2, *shape)).astype(np.float32)

    def gram(a, b):
        return np.exp(-np.square(circulant(a)[:, None] - circulant(b)).mean(2) / 0.5**2)

    goals = gaussian_peak(shape[1:], 1.2).ravel()
    dual = np.linalg.solve(gram(first, first) + 0.1 * np.eye(len(goals)), goals)
    regression = Regression(shape[1:], 1.2, 0.1, partial(gaussian_kernel, sigma=0.5))
    learned = regression.solve(regression.transform(first))
    response = regression.respond(learned, regression.transform(later))
    np.testing.assert_allclose(response.ravel(), gram(later, first) @ dual, atol=2e-4)


@given(st.floats(-0.45, 0.45), st.floats(-0.45, 0.45))
def test_a_parabolas_peak_is_found_between_cells(across, down):
    y, x = np.mgrid[-2:3, -3:4]
    response = np.roll(-((x - across) ** 2) - 2 * (y - down) ** 2, (-2, -3), (0, 1))
    assert peak_offset(response, 0, 0) == pytest.approx((across, down), abs=1e-9)


def test_hog_equals_its_definition_pixel_by_pixel():
    gray = np.random.default_rng(0).uniform(0, 255, (14, 18)).astype(np.float32)
    counts = np.zeros((18, 3, 4))
    for y, x in np.ndindex(12, 16):
        dx, dy = gray[y + 1, x + 2] - gray[y + 1, x], gray[y + 2, x + 1] - gray[y, x + 1]
        turns = np.radians(20 * np.arange(18))
        direction = (dx * np.cos(turns) + dy * np.sin(turns)).argmax()
        for row, column in np.ndindex(3, 4):
            share = max(0, 4 - abs(y - 4 * row - 1.5)) * max(0, 4 - abs(x - 4 * column - 1.5))
            counts[direction, row, column] += math.hypot(dx, dy) * share / 16
    counts = np.concatenate([counts, counts[:9] + counts[9:]])
    energy, expected = np.pad(np.square(counts[18:]).sum(0), 1, "edge"), np.zeros((31, 3, 4))
    for row, column, corner in itertools.product(range(3), range(4), range(4)):
        block = energy[row + corner // 2 :, column + corner % 2 :][:2, :2].sum()
        clipped = np.minimum(counts[:, row, column] / math.sqrt(block), 0.2)
        expected[:27, row, column] += clipped / 2
        expected[27 + corner, row, column] = clipped[:18].sum() / math.sqrt(18)
    np.testing.assert_allclose(hog(gray), expected, atol=1e-5)
    assert not hog(np.full_like(gray, 9)).any()


@pytest.fixture
def features():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(1, 3, 7, 7, dtype=torch.float64, generator=generator, requires_grad=True)


def test_the_layers_gradient_equals_the_closed_form(features):
    layer, n = FilterLayer(7, 3, sigma=1, ridge=0.5).double(), 49
    slope = np.random.default_rng(1).normal(size=(3, 3, 3))
    (layer(features) * torch.tensor(slope)).sum().backward()

    window = hann_window((7, 7))
    x = np.fft.fft2(features[0].detach().numpy() * window)
    g = np.fft.fft2(np.pad(slope, ((0, 0), (2, 2), (2, 2))))
    k = np.square(np.abs(x)).sum(0) / n + 0.5
    a = np.fft.fft2(gaussian_peak((7, 7), 1).astype(float)) / (n * k)
    to_k = -(x * g.conj()).sum(0) * (a / k).conj()
    expected = np.fft.ifft2(a * g + 2 / n * to_k.real * x).real * window
    np.testing.assert_allclose(features.grad[0], expected, atol=1e-9)


def test_the_layers_gradient_equals_finite_differences(features):
    assert torch.autograd.gradcheck(FilterLayer(7, 5, sigma=1, ridge=0.5).double(), features)


def test_the_layer_gives_the_filter_that_tracking_uses(features):
    regression = Regression((7, 7), 1, 0.5 * 49)
    learned = regression.solve(regression.transform(features[0].detach().float().numpy()))
    layer = FilterLayer(7, 3, sigma=1, ridge=0.5)
    expected = regression.weights(learned)[:, 2:5, 2:5]
    np.testing.assert_allclose(layer(features.float())[0].detach(), expected, atol=1e-6)
    with pytest.raises(InputError, match="no place in the middle"):
        FilterLayer(7, 4)
