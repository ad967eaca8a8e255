"""Correlation filters: ridge regression over every cyclic shift of a patch, solved by DFT.

Features are (channels, rows, columns). Inside the maths, names are the DFTs of the usual symbols.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Maps = NDArray[np.float32]
Spectrum = NDArray[np.complexfloating[Any, Any]]
Shape = tuple[int, ...]
Kernel = Callable[[Spectrum, Spectrum, Shape], Spectrum]
"""The spectrum of the kernel between a first patch and every shift of a second."""


def hann_window(shape: Shape) -> Maps:
    """A 2-D Hann window, without the zeros at its ends."""
    return np.outer(*(np.hanning(length + 2)[1:-1] for length in shape)).astype(np.float32)


def shifts(length: int) -> NDArray[np.float64]:
    """The shift that each place in a cyclic response stands for: 0, 1, ..., -2, -1."""
    return np.fft.fftfreq(length, 1 / length).astype(float)


def gaussian_peak(shape: Shape, sigma: float) -> Maps:
    """The regression's labels: 1 for no shift, and falling with the shift."""
    return np.outer(*(np.exp((shifts(n) / sigma) ** 2 / -2) for n in shape)).astype(np.float32)


def linear_kernel(x: Spectrum, z: Spectrum, shape: Shape) -> Spectrum:
    return (x.conj() * z).sum(0)


def gaussian_kernel(x: Spectrum, z: Spectrum, shape: Shape, sigma: float) -> Spectrum:
    """exp(-d / sigma²), where d is the mean squared difference over all cells and channels."""
    products = np.fft.irfft2(linear_kernel(x, z, shape), shape)
    distances = _energy(x, shape) + _energy(z, shape) - 2 * products
    return np.fft.rfft2(np.exp(distances.clip(min=0) / -(sigma**2 * len(x) * products.size)))


def _energy(x: Spectrum, shape: Shape) -> float:
    """The sum of squares, by Parseval. A half spectrum holds all but its edge columns once."""
    parts = x.view(x.real.dtype).reshape(-1, 2 * x.shape[-1])
    columns = np.einsum("ij,ij->j", parts, parts).tolist()
    edges = columns[:2] if shape[1] % 2 else columns[:2] + columns[-2:]
    return (2 * sum(columns) - sum(edges)) / (shape[0] * shape[1])


class Filter(NamedTuple):
    """A patch, and the weight of each of its shifts: the dual form of the regression."""

    x: Spectrum
    alpha: Spectrum

    def blended(self, newer: Filter, rate: float) -> Filter:
        return Filter(*(old + rate * (new - old) for old, new in zip(self, newer, strict=True)))


class Regression:
    """Solves for and applies filters for windowed features of one shape."""

    def __init__(
        self, shape: Shape, sigma: float, ridge: float, kernel: Kernel = linear_kernel
    ) -> None:
        self._shape, self._ridge, self._kernel = shape, ridge, kernel
        self._y = np.fft.rfft2(gaussian_peak(shape, sigma))
        # At these sizes, two products with windowed DFT matrices are quicker than an FFT.
        down, across = (np.diag(hann_window((length, 1))[:, 0]) for length in shape)
        self._down = np.fft.fft(down, axis=0).astype(np.complex64)
        self._across = np.fft.rfft(across).astype(np.complex64).view(np.float32)

    def transform(self, features: Maps) -> Spectrum:
        """The 2-D DFT of each channel under a Hann window, as `numpy.fft.rfft2` lays it out."""
        return self._down @ (features @ self._across).view(np.complex64)

    def solve(self, x: Spectrum) -> Filter:
        """The filter for the patch `x`: equations 1 and 2."""
        return Filter(x, self._y / (self._kernel(x, x, self._shape).real + self._ridge))

    def respond(self, learned: Filter, z: Spectrum) -> Maps:
        """Equations 3 and 4: the score of each shift of the patch `z`."""
        spectrum = learned.alpha * self._kernel(learned.x, z, self._shape)
        return np.asarray(np.fft.irfft2(spectrum, self._shape), np.float32)

    def weights(self, learned: Filter) -> Maps:
        """A linear filter as a template to correlate with."""
        return np.fft.irfft2(learned.alpha.conj() * learned.x, self._shape).astype(np.float32)
