"""Bandwidths for one group's density, on columns standardised over all groups.

`data` is (rows, columns). `weights` is each row's count, and `own` the part of it that is one
observation: 1, or its sampling weight. `levels` and the bandwidths are (columns,), and mean what
they do in `Density`.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from .._core.sample import Array, moments, shares
from .density import Density

RULES = ("normal_reference", "cv_ml", "cv_ls")
#: The normal reference rule's factor, (4/3)^(1/5), rounded as in statsmodels.
_NORMAL_FACTOR = 1.06
#: A column with a standard deviation under this is constant in the group.
_CONSTANT = 1e-6
#: Cross-validation scores at most this many rows, each against all the others.
_SCORED_ROWS = 1000
#: It keeps each bandwidth within this factor of the normal reference rule.
_MAX_FACTOR = 10
#: Log densities are cut to this before exp, so that the least-squares criterion stays finite.
_MAX_LOG_DENSITY = 600
#: That criterion is multiplied by this before arcsinh, which is like a log from about 1 upwards.
_CRITERION_GAIN = 1e6


def select(rule: str, data: Array, levels: Array, weights: Array, own: Array) -> Array:
    """Return a bandwidth per column by one of `RULES`."""
    reference = _normal_reference(data, levels, weights, own)
    if rule == "normal_reference":
        return reference
    return _cross_validate(rule, data, levels, weights, own, reference)


def uniform_bandwidth(levels: Array) -> Array:
    """Return the categorical bandwidth that spreads a row evenly over all levels."""
    return 1 - 1 / np.maximum(levels, 2)


def _normal_reference(data: Array, levels: Array, weights: Array, own: Array) -> Array:
    """Return 1.06 s r for a number and (1 - 1/levels) r² for a factor, where r = n^(-1/(4+d)).

    The first is statsmodels' rule. Its rule for factors is not used: it depends on their codes.
    With sampling weights, n is Kish's effective size.
    """
    n = weights.sum() / np.average(own, weights=weights)
    rate = n ** (-1 / (4 + data.shape[1]))
    _, spread = moments(data, weights)
    spread[spread < _CONSTANT] = 1.0  # borrow the pooled spread
    numeric = _NORMAL_FACTOR * spread * rate
    categorical = uniform_bandwidth(levels) * rate**2
    return np.where(levels == 0, numeric, categorical)


def _cross_validate(
    rule: str, data: Array, levels: Array, weights: Array, own: Array, start: Array
) -> Array:
    """Optimise one of statsmodels' criteria, within a factor of the bandwidths `start`.

    With f the density and f₋ᵢ the density without observation i, "cv_ml" minimises
    -mean log f₋ᵢ(xᵢ), and "cv_ls" minimises ∫f² - 2 mean f₋ᵢ(xᵢ).

    The bounds matter: with tied values both criteria improve without end as a bandwidth shrinks.
    """
    # 1. Merge equal rows, which also sorts them, and choose those to score.
    data, merged_into = np.unique(data, axis=0, return_inverse=True)
    counts = np.bincount(merged_into.ravel(), weights)[None]
    scored = np.unique(np.linspace(0, len(data) - 1, _SCORED_ROWS).round().astype(int))
    share = shares(counts[0, scored])
    own = np.bincount(merged_into.ravel(), weights * own) / counts
    # In many columns densities are tiny, so least squares takes them relative to the highest.
    log_unit = Density(data, levels, start).logpdf(data[scored], counts).max()

    # 2. The criterion, as a function of log(bandwidth / start).
    def criterion(log_ratio: Array) -> float:
        bandwidth = start * np.exp(log_ratio)
        log_left_out = Density(data, levels, bandwidth).loo_logpdf(counts, own, scored)[0]
        if rule == "cv_ml":
            return -share @ log_left_out
        # ∫f² is the mean, over the rows, of a density under the kernel's self-convolution.
        convolved = Density(data, levels, _self_convolved(bandwidth, levels))
        log_convolved = convolved.logpdf(data[scored], counts)[0]
        logs = np.stack([log_convolved, log_left_out]) - log_unit
        integral, mean_left_out = np.exp(np.minimum(logs, _MAX_LOG_DENSITY)) @ share
        # The same minimum, on a tame scale.
        return np.arcsinh(_CRITERION_GAIN * (integral - 2 * mean_left_out))

    # 3. Minimise it. A factor can be smoothed no further than to uniform.
    categorical_limits = np.minimum(_MAX_FACTOR, uniform_bandwidth(levels) / start)
    limits = np.where(levels == 0, _MAX_FACTOR, categorical_limits)
    bounds = [(np.log(1 / _MAX_FACTOR), np.log(limit)) for limit in limits]
    best = minimize(criterion, np.zeros(len(start)), method="L-BFGS-B", bounds=bounds)
    return start * np.exp(best.x)


def _self_convolved(bandwidth: Array, levels: Array) -> Array:
    """Return the bandwidths at which the kernel equals itself applied twice."""
    # A factor ends at its own level if it stays both times, or moves and moves back.
    same_level = (1 - bandwidth) ** 2 + bandwidth**2 / np.maximum(levels - 1, 1)
    return np.where(levels == 0, np.sqrt(2) * bandwidth, 1 - same_level)
