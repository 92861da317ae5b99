"""Solve a risk that has little or no ridge, and judge whether the data determine its minimum."""

from __future__ import annotations

import numpy as np

from .risk import Risk
from .sample import Array
from .solvers import Solution, check, newton

#: A minimum that exists is reached in far fewer Newton steps than this.
_MOST_STEPS = 40
#: A fit is well determined if it rests on this many observations, and this many per coefficient.
_LEAST_INFORMATIVE = 30
_INFORMATIVE_PER_COEFFICIENT = 5
#: A standardised coefficient whose entry in the inverse Hessian is over this is on its way to
#: infinity.
_FLAT = 1e7


def near(risk: Risk, start: Array) -> Solution:
    """Return the minimum near `start`, giving up early on one that is at infinity."""
    try:
        return check(risk, newton(risk, start, _MOST_STEPS))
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


def is_well_determined(solution: Solution, weights: Array) -> bool:
    """Return whether one fit is at a minimum that enough observations have a say in."""
    enough = informative(solution, weights) >= needed(solution.coef.shape[1])
    return bool(solution.converged[0]) and enough


def running_away(solution: Solution, intercept: bool) -> tuple[int, ...]:
    """Return the columns whose slopes one fit leaves unbounded, unless that is all of them."""
    first = int(intercept)
    flat = np.diag(solution.inverse_hessian[0])[first:] > _FLAT
    return () if flat.all() else tuple((first + np.flatnonzero(flat)).tolist())
