"""The ensemble's logistic models: one that is linear, and those with a kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from ..._core.basis import Basis, squared_distances
from ..._core.matrix import slices
from ..._core.record import Record
from ..._core.sample import Array

#: The ridges, where a row weighs 1 on average.
_LINEAR_RIDGE = 10.0
_KERNEL_RIDGE = 0.3
#: Newton's method ends after so many steps, or when one promises less log-likelihood than this.
_MOST_STEPS = 30
_ENOUGH = 0.01
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class KernelScore:
    """A sum of Gaussian kernels."""

    #: (landmarks, columns) and (landmarks,).
    landmarks: Array
    heights: Array
    width: float
    level: float

    @classmethod
    def learn(cls, x: Array, positive: Array, weights: Array, landmarks: Array) -> Self:
        basis = Basis.on(landmarks)
        coef = _logistic(basis(x), positive, weights, _KERNEL_RIDGE)
        return cls(basis.landmarks, basis.mixing @ coef[1:], basis.width, float(coef[0]))

    def __call__(self, x: Array) -> Array:
        scores = np.empty(len(x))
        for block in slices(len(x), _BLOCK_ROWS):
            distances = squared_distances(x[block], self.landmarks)
            scores[block] = np.exp(distances / -self.width) @ self.heights
        return scores + self.level

    def record(self) -> Record:
        return Record(
            "kernel score",
            landmarks=self.landmarks,
            heights=self.heights,
            width=self.width,
            level=self.level,
        )

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        landmarks = record.array("landmarks", (None, n_columns))
        heights = record.array("heights", (len(landmarks),))
        record.require(record.number("width") > 0, "width", "is not positive")
        return cls(landmarks, heights, record.number("width"), record.number("level"))


def linear_slopes(x: Array, positive: Array, weights: Array) -> Array:
    """Return (columns,). The link has no use for an intercept."""
    with_constant = np.column_stack([np.ones(len(x)), x])
    return _logistic(with_constant, positive, weights, _LINEAR_RIDGE)[1:]


def _logistic(x: Array, positive: Array, weights: Array, penalty: float) -> Array:
    """Return the coefficients of a ridge logistic regression, whose first column is constant.

    A score that is only one vote needs far fewer digits than `solvers` would find.
    """
    ridge = np.append(0.0, np.full(x.shape[1] - 1, penalty))
    sign = np.where(positive, 1.0, -1.0)
    single = x.astype(np.float32)  # enough for the Hessian, and twice as fast

    def loss(coef: Array) -> float:
        return ridge @ coef**2 / 2 - weights @ log_expit(sign * (x @ coef))

    coef = np.zeros(x.shape[1])
    for _ in range(_MOST_STEPS):
        chance = expit(x @ coef)
        gradient = (weights * (chance - positive)) @ x + ridge * coef
        root = single * np.sqrt(weights * chance * (1 - chance), dtype=np.float32)[:, None]
        step = np.linalg.solve(root.T @ root + np.diag(ridge), gradient)
        before = loss(coef)
        while step @ gradient > _ENOUGH and loss(coef - step) > before:
            step /= 2
        coef -= step
        if step @ gradient <= _ENOUGH:
            break
    return coef
