"""Inference that holds over a range of assumptions, from a fit at each of several values in it.

An interval is the union of the fits' intervals, and a p value is the largest. Each function takes
one result for each of `Fit.over_range`, the reported fit's first. What one fit cannot give is NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from .._frame.sample import Array

#: A combination of standardised constraints with less variance than this repeats the others.
_REDUNDANT = 1e-12


def two_sided(z: Any, df: Any = np.inf) -> Any:
    """Return the two-sided p values of z statistics, or of t statistics on `df`."""
    return 2 * (ndtr(-np.abs(z)) if np.all(np.isinf(df)) else stdtr(df, -np.abs(z)))


def limits(intervals: Sequence[Any] | Array) -> Array:
    """Return the union of intervals whose last axis holds the lower and the upper limit."""
    stacked = np.array(intervals, dtype=float)
    return np.stack([stacked[..., 0].min(axis=0), stacked[..., 1].max(axis=0)], axis=-1)


def weakest(z: Sequence[Any]) -> Array:
    """Return the z statistics nearest 0. One that changes sign is 0 somewhere in the range."""
    stacked = np.array(z, dtype=float)
    return np.clip(0, stacked.min(axis=0), stacked.max(axis=0))


def whitened(deviations: Array, cov: Array) -> Array:
    """Return `deviations`, (fits, constraints), in coordinates in which `cov` is the identity."""
    scale = np.sqrt(np.diag(cov))
    if not (scale > 0).all():  # a test by the profile likelihood may have no covariance
        return deviations
    variances, axes = np.linalg.eigh(cov / np.outer(scale, scale))
    kept = variances > _REDUNDANT
    return deviations / scale @ axes[:, kept] / np.sqrt(variances[kept])


def least_statistic(deviations: Array, statistics: Sequence[float]) -> float:
    """Return a joint test's least chi-squared statistic, at the fits or anywhere between them.

    `deviations`, (fits, constraints), are the estimates less their null values, best
    `whitened`. Each is scaled to have its statistic as its squared length. The result is the
    squared distance from 0 to their convex hull, so for a single constraint it agrees with
    `weakest`.
    """
    from scipy.optimize import nnls

    if len(statistics) == 1 or not np.isfinite(statistics).all():
        return float(np.min(statistics))
    lengths = np.linalg.norm(deviations, axis=1)
    vectors = deviations.T * np.sqrt(statistics) / np.where(lengths > 0, lengths, 1)
    # A last row asks for weights that sum to 1, which fixes their proportions exactly.
    target = np.append(np.zeros(len(vectors)), 1)
    weights, _ = nnls(np.vstack([vectors, np.ones(len(statistics))]), target)
    return float(np.sum((vectors @ weights / weights.sum()) ** 2))


def table(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the first of some tables with broom's columns, with limits and tests for them all."""
    first = tables[0]
    if len(tables) == 1:
        return first
    columns: dict[str, Array] = {}
    if "conf.low" in first:
        ends = limits([each[["conf.low", "conf.high"]] for each in tables])
        columns |= {"conf.low": ends[:, 0], "conf.high": ends[:, 1]}
    if "statistic" in first:
        z = weakest([each["statistic"] for each in tables])
        largest = np.max([each["p.value"] for each in tables], axis=0)
        columns |= {"statistic": z, "p.value": np.where(z == 0, 1.0, largest)}
    return first.assign(**columns)
