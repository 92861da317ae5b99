"""Tests of several methods by their ranks on several data sets (Demšar 2006).

`ranks` is (data sets, methods), with 1 for the best and the mean rank for a tie.
"""

from __future__ import annotations

import functools

import numpy as np
from scipy.special import chdtrc

from .._frame.sample import Array
from .differences import ROUNDING


def rank_rows(losses: Array) -> Array:
    """Rank each row from its least value. Values that differ only by rounding error are tied."""
    from scipy.stats import rankdata

    order = np.argsort(losses, axis=1)
    ordered = np.take_along_axis(losses, order, axis=1)
    size = np.maximum(np.abs(ordered[:, 1:]), np.abs(ordered[:, :-1]))
    is_step = np.diff(ordered, axis=1) > ROUNDING * size
    levels = np.zeros(losses.shape)
    np.put_along_axis(levels, order[:, 1:], np.cumsum(is_step, axis=1), axis=1)
    return rankdata(levels, axis=1)


def friedman(ranks: Array) -> tuple[float, float]:
    """Return Friedman's chi-squared, corrected for ties, and its p value."""
    n_methods = ranks.shape[1]
    centred = ranks - (n_methods + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    statistic = (n_methods - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
    return float(statistic), float(chdtrc(n_methods - 1, statistic))


def critical_difference(ranks: Array, alpha: float) -> float:
    """Return the gap between two mean ranks from which Nemenyi's test rejects."""
    return _range_quantile(ranks.shape[1], alpha) * _scale(ranks)


def nemenyi(ranks: Array, gaps: Array) -> Array:
    """Return the p value of each of these gaps between mean ranks, allowing for all pairs."""
    from scipy.stats import studentized_range

    return studentized_range.sf(np.abs(gaps) / _scale(ranks), ranks.shape[1], np.inf)


@functools.cache
def _range_quantile(n_methods: int, alpha: float) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - alpha, n_methods, np.inf))


def _scale(ranks: Array) -> float:
    """Return the standard error of a gap, over √2, if all methods are equally good."""
    n_sets, n_methods = ranks.shape
    return float(np.sqrt(n_methods * (n_methods + 1) / (12 * n_sets)))
