"""Bandwidths for one group's density, on columns standardised over all groups."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from .._core.sample import Array, moments, shares
from .density import Density

RULES = ("normal_reference", "cv_ml", "cv_ls")
#: Cross-validation scores at most this many rows, each against all the others.
_SCORED_ROWS = 1000


def select(rule: str, data: Array, levels: Array, weights: Array) -> Array:
    """Return a bandwidth per column by one of `RULES`."""
    reference = _normal_reference(data, levels, weights)
    if rule == "normal_reference":
        return reference
    return _cross_validate(rule, data, levels, weights, reference)


def uniform_bandwidth(levels: Array) -> Array:
    """Return the categorical bandwidth that spreads a row evenly over all levels."""
    return 1 - 1 / np.maximum(levels, 2)


def _normal_reference(data: Array, levels: Array, weights: Array) -> Array:
    """statsmodels' rule for numbers. Its rule for categories depends on their codes."""
    rate = weights.sum() ** (-1 / (4 + data.shape[1]))
    spread = moments(data, weights)[1]
    spread[spread < 1e-6] = 1.0  # constant in this group: borrow the pooled spread
    return np.where(levels == 0, 1.06 * spread * rate, uniform_bandwidth(levels) * rate**2)


def _cross_validate(rule: str, data: Array, levels: Array, weights: Array, start: Array) -> Array:
    """Optimise statsmodels' criteria within a factor of 10 of the rule of thumb.

    The bounds matter: with tied values both criteria improve without end as a bandwidth shrinks.
    """
    data, inverse = np.unique(data, axis=0, return_inverse=True)
    counts = np.bincount(inverse.ravel(), weights)[None]
    at = np.unique(np.linspace(0, len(data) - 1, _SCORED_ROWS).round().astype(int))
    share, own = shares(counts[0, at]), np.ones_like(counts)
    unit = Density(data, levels, start).logpdf(data[at], counts).max()

    def criterion(log_ratio: Array) -> float:
        width = start * np.exp(log_ratio)
        left_out = Density(data, levels, width).loo_logpdf(counts, own, at)[0]
        if rule == "cv_ml":
            return -share @ left_out
        # The integral of the squared density is a density under the kernel's self-convolution.
        same = (1 - width) ** 2 + width**2 / np.maximum(levels - 1, 1)
        wide = Density(data, levels, np.where(levels == 0, np.sqrt(2) * width, 1 - same))
        squared = wide.logpdf(data[at], counts)[0]
        both = np.exp(np.minimum(np.stack([squared, left_out]) - unit, 600)) @ share
        return np.arcsinh(1e6 * (both[0] - 2 * both[1]))  # same minimum, on a tame scale

    upper = np.where(levels == 0, 10, np.minimum(10, uniform_bandwidth(levels) / start))
    bounds = [(np.log(0.1), np.log(limit)) for limit in upper]
    found = minimize(criterion, np.zeros(len(start)), method="L-BFGS-B", bounds=bounds)
    return start * np.exp(found.x)
