"""Variances from the influence of each sampling unit: a cluster, or else an observation."""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array, Sample
from .._optimize.matrix import Matrix


def unit_weights(sample: Sample) -> Array:
    """Return (units,): the frequency weight of each row, or 1 for each cluster if there are any."""
    return sample.freq_weights if sample.clusters is None else np.ones(sample.clusters.max() + 1)


def by_unit(sample: Sample, values: Array) -> Array:
    """Sum per-observation `values`, (rows,), within clusters. Without clusters, return them."""
    if sample.clusters is None:
        return values
    return np.bincount(sample.clusters, sample.freq_weights * values)


def covariance(sample: Sample, influences: Array) -> Array:
    """Return the sandwich covariance from each unit's influence, (units, estimates)."""
    return Matrix(_deviations(sample, influences)).gram(unit_weights(sample)[None])[0]


def variance(sample: Sample, influences: Array) -> float:
    """Return the variance of one estimate from each unit's influence, (units,)."""
    return float(unit_weights(sample) @ _deviations(sample, influences) ** 2)


def satterthwaite_df(sample: Sample, influences: Array) -> float:
    """Return the degrees of freedom of a `variance`, which are few if few units dominate it."""
    weights = unit_weights(sample)
    squares = _deviations(sample, influences) ** 2
    squares /= max(weights @ squares, np.finfo(float).tiny)
    most = 2 / float(np.finfo(float).eps)
    if sample.strata is not None:  # the n deviations of a stratum have n - 1 degrees of freedom
        weights, most = weights * sample.strata.bessel, sample.strata.df
    return float(2 / max(weights @ squares**2, 2 / most))


def _deviations(sample: Sample, influences: Array) -> Array:
    return influences if sample.strata is None else sample.strata.deviations(influences)
