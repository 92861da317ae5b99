"""t-tests of the difference between two methods' scores.

`a` and `b` are (trials,). The tests are two-sided, and the intervals have the level 1 - `alpha`.
Two methods often score the same in every trial, so a variance of zero gives a result, not a NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from .._frame.sample import Array

#: Differences below this fraction of the scores are rounding error.
ROUNDING = 1e-13


class Difference(NamedTuple):
    """The first method less the second."""

    n: int
    estimate: float
    #: The ends of the confidence interval.
    low: float
    high: float
    statistic: float
    #: Infinite for a test that has no degrees of freedom.
    df: float
    p: float
    #: A size without units; each test says which.
    effect: float
    #: For a t-test: the standard error. And, if the estimate is made of so few steps that the
    #: error cannot be trusted, the size of one.
    error: float = np.nan
    step: float = 0.0


def paired(a: Array, b: Array, alpha: float, test_ratio: float = 0.0) -> Difference:
    """The paired t-test, with Cohen's d_z.

    A `test_ratio`, of test rows to training rows, gives Nadeau and Bengio's correction for
    trials that resample one data set and so are not independent.
    """
    gaps = a - b
    n = len(gaps)
    mean = _zero_if_rounding(gaps.mean(), a, b)
    sd = _zero_if_rounding(gaps.std(ddof=1), a, b)
    error = sd * np.sqrt(1 / n + test_ratio)
    return t_test(n, mean, error, n - 1, sd, alpha)


def welch(a: Array, b: Array, alpha: float) -> Difference:
    """Welch's t-test, with Cohen's d on the average of the two variances."""
    sd_a = _zero_if_rounding(a.std(ddof=1), a, b)
    sd_b = _zero_if_rounding(b.std(ddof=1), a, b)
    variances = np.array([sd_a**2, sd_b**2])
    error, df = combine(variances, [len(a), len(b)])
    mean = _zero_if_rounding(a.mean() - b.mean(), a, b)
    return t_test(min(len(a), len(b)), mean, error, df, np.sqrt(variances.mean()), alpha)


def combine(variances: Array, sizes: Sequence[int]) -> tuple[float, float]:
    """Return the standard error of a sum of independent means, and Satterthwaite's df.

    Each mean is of `sizes[i]` values with the variance `variances[i]`.
    """
    n = np.array(sizes)
    mean_variances = variances / n
    if not mean_variances.any():
        return 0.0, (n - 1).sum()
    total = mean_variances.sum()
    df = 1 / ((mean_variances / total) ** 2 / (n - 1)).sum()
    return np.sqrt(total), df


def t_test(n: int, mean: float, error: float, df: float, sd: float, alpha: float) -> Difference:
    """Test `mean`, with the standard error `error`, against zero. The effect is `mean` / `sd`.

    An infinite `df` gives a z-test. No difference at all has p = 1; a constant one has p = 0.
    """
    statistic = _ratio(mean, error)
    quantile = ndtri(1 - alpha / 2) if np.isinf(df) else stdtrit(df, 1 - alpha / 2)
    margin = error * quantile
    p = 2 * stdtr(df, -abs(statistic))
    effect = _ratio(mean, sd)
    return Difference(n, mean, mean - margin, mean + margin, statistic, df, p, effect, error)


def one_sided(found: Difference, margin: float) -> tuple[float, float]:
    """Return Schuirmann's p values: against a gap of -`margin` or less, and of `margin` or more.

    Two fits that never disagree on a few rows have an error of zero, and are not thereby shown to
    be alike. So, much as in Tango's score test, the variance takes in the further steps that would
    bring the estimate to the margin.
    """
    p_values = []
    for room in margin + found.estimate, margin - found.estimate:
        error = np.sqrt(found.error**2 + found.step * max(room, 0))
        p_values.append(float(stdtr(found.df, -_ratio(room, error))))
    return p_values[0], p_values[1]


def holm(p_values: Array) -> Array:
    """Return Holm's adjusted p values. statsmodels' function collects garbage, which is slow."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _ratio(numerator: float, denominator: float) -> float:
    """Divide, taking 0 / 0 as 0 and anything else over 0 as infinite."""
    if denominator == 0:
        return np.copysign(np.inf, numerator) if numerator else 0.0
    return numerator / denominator


def _zero_if_rounding(value: float, a: Array, b: Array) -> float:
    """Return `value`, or 0 if it is rounding error beside the scores `a` and `b`."""
    largest = max(np.abs(a).max(), np.abs(b).max())
    return value if abs(value) > ROUNDING * largest else 0.0
