"""Tests of the difference between two methods' scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from .._core.sample import Array

#: Differences below this fraction of the scores are rounding error.
_ROUNDING = 1e-13


class Difference(NamedTuple):
    """The first method less the second. `df` is infinite for a test that has none."""

    n: int
    estimate: float
    low: float
    high: float
    statistic: float
    df: float
    p: float
    effect: float


def paired(a: Array, b: Array, alpha: float, test_ratio: float = 0.0) -> Difference:
    """The paired t-test, with Cohen's d_z. A `test_ratio` gives Nadeau and Bengio's correction."""
    gap, n = a - b, len(a)
    mean, sd = _exact(gap.mean(), a, b), _exact(gap.std(ddof=1), a, b)
    return t_test(n, mean, sd * np.sqrt(1 / n + test_ratio), n - 1, sd, alpha)


def welch(a: Array, b: Array, alpha: float) -> Difference:
    """Welch's t-test, with Cohen's d on the average of the two variances."""
    variances = np.array([_exact(x.std(ddof=1), a, b) ** 2 for x in (a, b)])
    error, df = combine(variances, [len(a), len(b)])
    mean = _exact(a.mean() - b.mean(), a, b)
    return t_test(min(len(a), len(b)), mean, error, df, np.sqrt(variances.mean()), alpha)


def wilcoxon(a: Array, b: Array, alpha: float) -> Difference:
    """The signed-rank test, with the Hodges-Lehmann estimate and the rank-biserial correlation."""
    from scipy import stats

    gap, n = np.array([_exact(value, a, b) for value in a - b]), len(a)
    moved = gap[gap != 0]
    if not moved.size:
        return Difference(n, 0.0, 0.0, 0.0, 0.0, np.inf, 1.0, 0.0)
    found, ranks = stats.wilcoxon(gap), stats.rankdata(np.abs(moved))
    averages = np.sort(np.concatenate([gap[i] + gap[i:] for i in range(n)])) / 2
    ends = np.concatenate([[-np.inf], averages, [np.inf]])
    rank = _signed_rank_quantile(alpha / 2, n)
    effect = ranks @ np.sign(moved) / ranks.sum()
    estimate = float(np.median(averages))
    return Difference(
        n, estimate, ends[rank], ends[-1 - rank], found.statistic, np.inf, found.pvalue, effect
    )


def combine(variances: Array, sizes: Sequence[int]) -> tuple[float, float]:
    """Return the standard error of a sum of independent means, and Satterthwaite's df."""
    n = np.array(sizes)
    parts = variances / n
    if not parts.any():
        return 0.0, (n - 1).sum()
    return np.sqrt(parts.sum()), 1 / ((parts / parts.sum()) ** 2 / (n - 1)).sum()


def t_test(n: int, mean: float, error: float, df: float, sd: float, alpha: float) -> Difference:
    """Test `mean` against zero. No difference at all has p = 1; a constant one has p = 0."""
    statistic = _ratio(mean, error)
    margin = error * (ndtri(1 - alpha / 2) if np.isinf(df) else stdtrit(df, 1 - alpha / 2))
    p = 2 * stdtr(df, -abs(statistic))
    return Difference(n, mean, mean - margin, mean + margin, statistic, df, p, _ratio(mean, sd))


def _ratio(top: float, bottom: float) -> float:
    if bottom == 0:
        return np.copysign(np.inf, top) if top else 0.0
    return top / bottom


def _exact(value: float, a: Array, b: Array) -> float:
    return value if abs(value) > _ROUNDING * max(np.abs(a).max(), np.abs(b).max()) else 0.0


def _signed_rank_quantile(tail: float, n: int) -> int:
    """Return the least w with P(W <= w) >= tail, for the signed-rank statistic of n values."""
    if n > 500:
        return round(n * (n + 1) / 4 + ndtri(tail) * np.sqrt(n * (n + 1) * (2 * n + 1) / 24))
    chances = np.ones(1)
    for rank in range(1, n + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return int(np.searchsorted(np.cumsum(chances), tail))
