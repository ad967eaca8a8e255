"""A linear filter that keeps learning while it is used."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


class OnlineRidge:
    """Ridge regression from features (samples, channels) to goals (samples, outputs).

    It keeps running sums, in which the first frame always has the share `anchor`.
    """

    def __init__(self, features: Matrix, goals: Matrix, ridge: float, anchor: float) -> None:
        self._channels = features.shape[1]
        self._recent = self._sums(features, goals)
        self._fixed = anchor * self._recent + ridge * np.eye(*self._recent.shape, dtype=np.float32)
        self._recent_share = 1 - anchor
        self.weights = self._solve()

    def update(self, features: Matrix, goals: Matrix, rate: float) -> None:
        self._recent += rate * (self._sums(features, goals) - self._recent)
        self.weights = self._solve()

    @staticmethod
    def _sums(features: Matrix, goals: Matrix) -> Matrix:
        return features.T @ np.concatenate([features, goals], 1)

    def _solve(self) -> Matrix:
        sums = self._fixed + self._recent_share * self._recent
        weights = np.linalg.solve(sums[:, : self._channels], sums[:, self._channels :])
        return np.ascontiguousarray(weights, np.float32)
