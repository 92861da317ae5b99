"""The ensemble's linear and kernel logistic regressions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._frame.sample import Array
from ..._io.record import Record
from ..._optimize.matrix import slices
from ..basis import Basis, squared_distances

#: The ridge penalties, for weights of mean 1.
_LINEAR_RIDGE = 10.0
_KERNEL_RIDGE = 0.3
#: The largest entry of the mean log loss's gradient at which the solver stops.
_TOLERANCE = 1e-5
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class KernelScore:
    """Kernel logistic regression: an intercept plus a weighted sum of Gaussian kernels."""

    #: (landmarks, columns) and (landmarks,).
    landmarks: Array
    coef: Array
    width: float
    intercept: float

    @classmethod
    def fit(cls, x: Array, positive: Array, weights: Array, landmarks: Array) -> Self:
        basis = Basis.on(landmarks)
        features = basis(x)[:, 1:]  # without the constant
        intercept, slopes = _logistic(features, positive, weights, _KERNEL_RIDGE)
        return cls(basis.landmarks, basis.mixing @ slopes, basis.width, intercept)

    def __call__(self, x: Array) -> Array:
        scores = np.empty(len(x))
        for block in slices(len(x), _BLOCK_ROWS):
            distances = squared_distances(x[block], self.landmarks)
            scores[block] = np.exp(distances / -self.width) @ self.coef
        return scores + self.intercept

    def record(self) -> Record:
        return Record(
            "kernel score",
            landmarks=self.landmarks,
            heights=self.coef,
            width=self.width,
            level=self.intercept,
        )

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        landmarks = record.array("landmarks", (None, n_columns))
        coef = record.array("heights", (len(landmarks),))
        record.require(record.number("width") > 0, "width", "is not positive")
        return cls(landmarks, coef, record.number("width"), record.number("level"))


def linear_slopes(x: Array, positive: Array, weights: Array) -> Array:
    """Return (columns,): ridge logistic slopes. The calibrator supplies the intercept."""
    return _logistic(x, positive, weights, _LINEAR_RIDGE)[1]


def _logistic(x: Array, positive: Array, weights: Array, penalty: float) -> tuple[float, Array]:
    """Return the intercept and slopes that minimise the log loss plus penalty · |slopes|² / 2."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / penalty, solver="newton-cg", tol=_TOLERANCE)
    model.fit(x, positive, sample_weight=weights)
    return float(model.intercept_[0]), model.coef_[0]
