"""Judge whether the data determine an unpenalised fit, and measure the overlap of the classes."""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array, Sample, shares, subsample
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.risk import Risk
from .._optimize.solvers import Solution, check, newton

#: A minimum that exists is reached in far fewer Newton steps than this.
_MAX_STEPS = 40
#: A Newton step this short ends within about its square of the minimum, which `check` confirms.
_LAST_STEP = 1e-4
#: A fit is well determined if it rests on this many observations, and this many per coefficient.
_MIN_INFORMATIVE = 30
_INFORMATIVE_PER_COEFFICIENT = 10
#: Each class must also have this many effective observations, and this many per coefficient.
_MIN_IN_CLASS = 20
_IN_CLASS_PER_COEFFICIENT = 5
#: A standardised coefficient is diverging if its entry in the inverse Hessian is over this.
_DIVERGING = 1e7
#: The overlap is small if it is under this many observations, or this many per coefficient.
_FEW_OVERLAPPING = 20
_OVERLAP_PER_COEFFICIENT = 3
#: A ridge penalty just large enough to keep a fit finite under separation.
_TINY_RIDGE = 1e-10
#: The rows of each role that `overlap` first fits: this many, or this many per coefficient.
_ROWS = 5000
_ROWS_PER_COEFFICIENT = 20
#: The most fits in `overlap`. It stops once this many times `few_overlapping` rows are wrong.
_MAX_ROUNDS = 4
_CLEARLY_MORE = 4


def minimum_near(risk: Risk, start: Array) -> Solution:
    """Return the minimum near `start`, giving up early on one that is at infinity."""
    try:
        return check(risk, newton(risk, start, _MAX_STEPS, _LAST_STEP))
    except np.linalg.LinAlgError:  # on the way there, rounding can leave no curvature at all
        n_samples, size = start.shape
        no_inverse = np.zeros((n_samples, size, size))
        return Solution(start, np.zeros(n_samples, dtype=bool), risk.at(start), no_inverse)


def min_informative(n_coefficients: int) -> int:
    """Return the number of informative observations that a well determined fit needs."""
    return max(_MIN_INFORMATIVE, _INFORMATIVE_PER_COEFFICIENT * n_coefficients)


def informative(solution: Solution, weights: Array) -> float:
    """Return one fit's informative observations: Kish's effective sample size, by curvature.

    Only rows near the boundary have curvature, so this falls to zero as the classes separate. Rows
    of negative curvature lower it.
    """
    curvature = solution.local.curvature[0]
    squares = (curvature**2 / weights).sum()
    return float(max(curvature.sum(), 0) ** 2 / squares) if squares else 0.0


def has_enough_rows(solution: Solution, sample: Sample) -> bool:
    """Return whether one fit has enough informative observations, and each class enough rows."""
    n_coefficients = solution.coef.shape[1]
    positives, *others = sample.effective_sizes
    smaller = min(positives, sum(others)) if others else positives
    if smaller < max(_MIN_IN_CLASS, _IN_CLASS_PER_COEFFICIENT * n_coefficients):
        return False
    return informative(solution, sample.freq_weights) >= min_informative(n_coefficients)


def is_well_determined(solution: Solution, sample: Sample) -> bool:
    """Return whether one fit is at a finite minimum, and `has_enough_rows`."""
    return bool(solution.converged[0]) and has_enough_rows(solution, sample)


def diverging_columns(solution: Solution, intercept: bool) -> tuple[int, ...]:
    """Return the columns whose slopes one fit leaves unbounded, unless that is all of them."""
    first = int(intercept)
    diverging = np.diag(solution.inverse_hessian[0])[first:] > _DIVERGING
    return () if diverging.all() else tuple((first + np.flatnonzero(diverging)).tolist())


def few_overlapping(n_coef: int) -> int:
    """Return the overlap, in observations, that is too small to determine `n_coef` coefficients."""
    return max(_FEW_OVERLAPPING, _OVERLAP_PER_COEFFICIENT * n_coef)


def overlap(sample: Sample) -> float:
    """Return how many observations a nearly unpenalised logistic regression misclassifies.

    With many rows, those that the last fit found hardest count in full, and a subsample stands for
    the rest. That is as good as all the rows when the overlap is small, which is when it matters.
    """
    n_rows, n_coef = sample.x.shape
    size = max(_ROWS, _ROWS_PER_COEFFICIENT * n_coef)
    subsampled, stands_for = subsample(sample, size)
    rows, times = subsampled, stands_for
    coef = np.zeros(n_coef)
    for _ in range(_MAX_ROUNDS):
        coef = _logistic(sample, rows, times * sample.freq_weights[rows], coef)
        score = sample.x @ coef
        wrong = (score > 0) != sample.positive
        if len(subsampled) == n_rows or not wrong.any():
            break
        if sample.freq_weights[rows] @ wrong[rows] > _CLEARLY_MORE * few_overlapping(n_coef):
            break
        hardest = np.argpartition(np.where(sample.positive, score, -score), size)[:size]
        others = ~np.isin(subsampled, hardest)
        rows = np.append(hardest, subsampled[others])
        times = np.append(np.ones(size), stands_for[others])
    return float(sample.freq_weights @ wrong)


def _logistic(sample: Sample, rows: Array, weights: Array, start: Array) -> Array:
    share = shares(weights[None])
    positive = sample.positive[rows]
    x = sample.x if len(rows) == len(sample.x) else sample.x[rows]
    ridge = np.full((1, len(start)), _TINY_RIDGE)
    risk = Risk(Matrix(x), LOSSES["logistic"], share * positive, share * ~positive, ridge)
    return newton(risk, start[None])[0]
