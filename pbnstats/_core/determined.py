"""Solve a risk that has little or no ridge, and judge whether the data determine its minimum."""

from __future__ import annotations

import numpy as np

from .risk import Risk
from .sample import Array, Sample
from .solvers import Solution, check, newton

#: A minimum that exists is reached in far fewer Newton steps than this.
_MOST_STEPS = 40
#: A Newton step this short leaves an error of about its square, and `check` then confirms that.
_LAST_STEP = 1e-4
#: A fit is well determined if it rests on this many observations, and this many per coefficient.
_LEAST_INFORMATIVE = 30
_INFORMATIVE_PER_COEFFICIENT = 10
#: Each class must also have this many effective observations, and this many per coefficient.
_LEAST_IN_CLASS = 20
_IN_CLASS_PER_COEFFICIENT = 5
#: A standardised coefficient whose entry in the inverse Hessian is over this is on its way to
#: infinity.
_FLAT = 1e7


def near(risk: Risk, start: Array) -> Solution:
    """Return the minimum near `start`, giving up early on one that is at infinity."""
    try:
        return check(risk, newton(risk, start, _MOST_STEPS, _LAST_STEP))
    except np.linalg.LinAlgError:  # on the way there, rounding can leave no curvature at all
        n_samples, size = start.shape
        no_inverse = np.zeros((n_samples, size, size))
        return Solution(start, np.zeros(n_samples, dtype=bool), risk.at(start), no_inverse)


def needed(n_coefficients: int) -> int:
    """Return how many observations a well determined fit must rest on."""
    return max(_LEAST_INFORMATIVE, _INFORMATIVE_PER_COEFFICIENT * n_coefficients)


def informative(solution: Solution, weights: Array) -> float:
    """Return how many observations one fit rests on: Kish's effective number, by their curvature.

    Only rows near the boundary have any, so this falls to zero as the groups come apart. Rows of
    negative curvature lower it.
    """
    curvature = solution.local.curvature[0]
    squares = (curvature**2 / weights).sum()
    return float(max(curvature.sum(), 0) ** 2 / squares) if squares else 0.0


def has_enough_rows(solution: Solution, sample: Sample) -> bool:
    """Return whether enough observations have a say in one fit, and each class has enough."""
    n_coefficients = solution.coef.shape[1]
    positives, *others = sample.effective_sizes
    smaller = min(positives, sum(others)) if others else positives
    if smaller < max(_LEAST_IN_CLASS, _IN_CLASS_PER_COEFFICIENT * n_coefficients):
        return False
    return informative(solution, sample.weights) >= needed(n_coefficients)


def is_well_determined(solution: Solution, sample: Sample) -> bool:
    """Return whether one fit is at a finite minimum, and `has_enough_rows`."""
    return bool(solution.converged[0]) and has_enough_rows(solution, sample)


def running_away(solution: Solution, intercept: bool) -> tuple[int, ...]:
    """Return the columns whose slopes one fit leaves unbounded, unless that is all of them."""
    first = int(intercept)
    flat = np.diag(solution.inverse_hessian[0])[first:] > _FLAT
    return () if flat.all() else tuple((first + np.flatnonzero(flat)).tolist())
