"""How many observations of two classes overlap along a linear boundary."""

from __future__ import annotations

import numpy as np

from .losses import LOSSES
from .matrix import Matrix
from .risk import Risk
from .sample import Array, Sample, shares, thinned
from .solvers import newton

#: Few observations overlap if they are fewer than this, or than this per coefficient.
_FEW_OVERLAPPING = 20
_OVERLAP_PER_COEFFICIENT = 3
#: Just enough of a ridge to keep a fit finite if the groups separate.
_TINY_RIDGE = 1e-10
#: The rows of each group that a boundary is first fitted to: this many, or this per coefficient.
_ROWS = 5000
_ROWS_PER_COEFFICIENT = 20
#: The most fits to a part of the rows. One is enough if it leaves this many times "few" wrong.
_ROUNDS = 4
_CLEARLY_MORE = 4


def few_overlapping(n_coef: int) -> int:
    """Return the overlap that is too small to pin this many coefficients down."""
    return max(_FEW_OVERLAPPING, _OVERLAP_PER_COEFFICIENT * n_coef)


def overlap(sample: Sample) -> float:
    """Return how many observations a nearly unpenalised logistic fit puts on the wrong side.

    Of many rows, those that the last fit found hardest count in full, and a few stand for the
    rest. That is as good as all of them when the overlap is small, which is when it matters.
    """
    n_rows, n_coef = sample.x.shape
    size = max(_ROWS, _ROWS_PER_COEFFICIENT * n_coef)
    spread, stands_for = thinned(sample, size)
    rows, times = spread, stands_for
    coef = np.zeros(n_coef)
    for _ in range(_ROUNDS):
        coef = _logistic(sample, rows, times * sample.weights[rows], coef)
        score = sample.x @ coef
        wrong = (score > 0) != sample.positive
        if len(spread) == n_rows or not wrong.any():
            break
        if sample.weights[rows] @ wrong[rows] > _CLEARLY_MORE * few_overlapping(n_coef):
            break
        hardest = np.argpartition(np.where(sample.positive, score, -score), size)[:size]
        others = ~np.isin(spread, hardest)
        rows = np.append(hardest, spread[others])
        times = np.append(np.ones(size), stands_for[others])
    return float(sample.weights @ wrong)


def _logistic(sample: Sample, rows: Array, weights: Array, start: Array) -> Array:
    share = shares(weights[None])
    positive = sample.positive[rows]
    x = sample.x if len(rows) == len(sample.x) else sample.x[rows]
    ridge = np.full((1, len(start)), _TINY_RIDGE)
    risk = Risk(Matrix(x), LOSSES["logistic"], share * positive, share * ~positive, ridge)
    return newton(risk, start[None])[0]
