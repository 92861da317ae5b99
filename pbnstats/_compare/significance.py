"""Significance tests of differences between methods: t-tests, sign and rank tests.

`a` and `b` are two methods' scores, (trials,). The tests are two-sided, and the intervals have the
level 1 - `alpha`. Two methods often score the same in every trial, so a variance of zero gives a
result, not a NaN.

`ranks` is (data sets, methods), with 1 for the best and the mean rank for a tie (Demšar 2006).
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from .._frame.sample import Array
from .._inference.hypotheses import quantile

#: Differences below this fraction of the scores are rounding error.
ROUNDING = 1e-13
#: The signed-rank p value is exact up to this many pairs, and up to the second number if there
#: are no ties or zeros. Beyond, it is the normal approximation.
_EXACT_TIED, _EXACT_UNTIED = 13, 50
#: With fewer nonzero differences than this, the approximation may not undercut the exact p.
_TOO_FEW_FOR_NORMAL = 10
#: Without ties or zeros, the signed-rank interval is exact up to this many pairs.
_EXACT_INTERVAL = 500
#: The most that single precision moves two equal differences apart, as a share of the scores.
_SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)
#: The sign-flip test is exact up to this many sums. Beyond, it keeps the largest steps, and pools
#: the others; either part then has about `_MAX_POOLED` sums at most.
_MAX_SUMS = 2**18
_MAX_POOLED = 255


class Difference(NamedTuple):
    """The first method minus the second: the estimate, its interval and its test."""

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
    #: standard error cannot be trusted, the size of one step.
    std_error: float = np.nan
    step: float = 0.0


def paired(a: Array, b: Array, alpha: float, test_ratio: float = 0.0) -> Difference:
    """The paired t-test, with Cohen's d_z.

    A `test_ratio`, of test rows to training rows, gives Nadeau and Bengio's correction for
    trials that resample one data set and so are not independent.
    """
    differences = a - b
    n = len(differences)
    mean = _zero_if_rounding(differences.mean(), a, b)
    sd = _zero_if_rounding(differences.std(ddof=1), a, b)
    std_error = sd * np.sqrt(1 / n + test_ratio)
    return t_test(n, mean, std_error, n - 1, sd, alpha)


def welch(a: Array, b: Array, alpha: float) -> Difference:
    """Welch's t-test, with Cohen's d on the average of the two variances."""
    sd_a = _zero_if_rounding(a.std(ddof=1), a, b)
    sd_b = _zero_if_rounding(b.std(ddof=1), a, b)
    variances = np.array([sd_a**2, sd_b**2])
    std_error, df = combine(variances, [len(a), len(b)])
    mean = _zero_if_rounding(a.mean() - b.mean(), a, b)
    return t_test(min(len(a), len(b)), mean, std_error, df, np.sqrt(variances.mean()), alpha)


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


def t_test(n: int, mean: float, std_error: float, df: float, sd: float, alpha: float) -> Difference:
    """Test `mean`, with the standard error `std_error`, against zero. The effect is `mean` / `sd`.

    An infinite `df` gives a z-test. No difference at all has p = 1; a constant one has p = 0.
    """
    statistic = _ratio(mean, std_error)
    margin = std_error * quantile(alpha, df)
    p = 2 * stdtr(df, -abs(statistic))
    effect = _ratio(mean, sd)
    return Difference(n, mean, mean - margin, mean + margin, statistic, df, p, effect, std_error)


def one_sided(difference: Difference, margin: float) -> tuple[float, float]:
    """Return the p values of Schuirmann's two one-sided tests (TOST): lower, then upper.

    Two fits that never disagree on a few rows have a standard error of zero, and are not thereby
    shown to be alike. So, much as in Tango's score test, the variance takes in the further steps
    that would bring the estimate to the margin.
    """
    p_values = []
    for room in margin + difference.estimate, margin - difference.estimate:
        std_error = np.sqrt(difference.std_error**2 + difference.step * max(room, 0))
        p_values.append(float(stdtr(difference.df, -_ratio(room, std_error))))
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


def wilcoxon(a: Array, b: Array, alpha: float) -> Difference:
    """Wilcoxon's signed-rank test, with the Hodges-Lehmann estimate and rank-biserial correlation.

    As in R, all three leave out the differences of zero. The normal approximation has no continuity
    correction. With too few differences for the level the interval is unbounded, whereas R lowers
    the level.
    """
    from scipy.stats import rankdata

    n_pairs = len(a)
    differences = _nonzero_differences(a, b)
    n = len(differences)
    if not n:
        return Difference(
            n_pairs, estimate=0.0, low=0.0, high=0.0, statistic=0.0, df=np.inf, p=1.0, effect=0.0
        )
    ranks = rankdata(np.abs(differences))
    untied = len(np.unique(ranks)) == n_pairs

    # 1. The statistic is the smaller of the two sums of ranks.
    statistic = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    effect = ranks @ np.sign(differences) / ranks.sum()
    if n_pairs <= (_EXACT_UNTIED if untied else _EXACT_TIED):
        p = _exact_p(statistic, ranks)
    else:
        p = 2 * ndtr((statistic - ranks.sum() / 2) / _rank_sum_sd(ranks))
        if n < _TOO_FEW_FOR_NORMAL:
            p = max(p, _exact_p(statistic, ranks))

    # 2. The estimate is the median of the Walsh averages: those of every two differences.
    averages = np.sort(np.concatenate([differences[i] + differences[i:] for i in range(n)])) / 2
    estimate = float(np.median(averages))

    # 3. The interval runs between two of the averages. With too few, it is unbounded.
    if n <= (_EXACT_INTERVAL if untied else _EXACT_TIED):
        position = int(np.searchsorted(_signed_rank_cdf(np.arange(1, n + 1)), alpha / 2))
    else:  # once the differences are shifted, only those of one sign can tie
        position = max(
            0, round(ranks.sum() / 2 + ndtri(alpha / 2) * _rank_sum_sd(rankdata(differences)))
        )
    ends = np.concatenate([[-np.inf], averages, [np.inf]])
    return Difference(
        n_pairs, estimate, ends[position], ends[-1 - position], statistic, np.inf, p, effect
    )


def sign_test(gap: float, counts: Array, steps: Array, alpha: float) -> tuple[float, float]:
    """Test `gap`, a sum in which `counts[i]` terms are `steps[i]` or its negative, against zero.

    Return the p value of the sign-flip test, and the largest gap that would not be significant.
    With steps of one size, this is the exact form of McNemar's test.
    """
    from scipy.stats import binom

    sums = np.zeros(1)
    probabilities = np.ones(1)
    for count, step in _distinct_steps(counts, steps):
        n_up = np.arange(count + 1)
        sums = np.add.outer(sums, (2 * n_up - count) * step).ravel()
        probabilities = np.outer(probabilities, binom.pmf(n_up, count, 0.5)).ravel()
    order = np.argsort(-np.abs(sums))
    sizes = np.abs(sums[order])
    at_least = np.cumsum(probabilities[order])
    at_least /= at_least[-1]
    p = at_least[sizes >= abs(gap) - ROUNDING].max(initial=0.0)
    return float(p), float(sizes[at_least >= alpha][0])


def _distinct_steps(counts: Array, steps: Array) -> list[tuple[int, float]]:
    """Return each size of step with its count, the largest first.

    If the sums are too many to enumerate, equal steps of the same variance replace the smallest.
    """
    relative = (steps / steps.max(initial=0.0)).round(12)
    _, first, which = np.unique(-relative, return_index=True, return_inverse=True)
    counts, steps = np.bincount(which, counts), steps[first]
    log_sums = np.cumsum(np.log(counts + 1))
    if (log_sums > np.log(_MAX_SUMS)).any():
        exact = log_sums <= np.log(_MAX_POOLED + 1)
        n_pooled = min(counts[~exact].sum(), _MAX_POOLED)
        pooled = np.sqrt(counts[~exact] @ steps[~exact] ** 2 / n_pooled)
        counts, steps = np.append(counts[exact], n_pooled), np.append(steps[exact], pooled)
    return [(round(count), step) for count, step in zip(counts, steps, strict=True)]


def _nonzero_differences(a: Array, b: Array) -> Array:
    """Return the differences that are more than rounding error, in order of size.

    Sizes that differ only by rounding error are made equal, so that ties do not depend on units.
    """
    scores = np.abs([a, b])
    # Scores that were kept in single precision show it by having no further digits.
    with np.errstate(over="ignore"):
        is_single = (scores == scores.astype(np.float32)).all() and (scores % 1).any()
    # One huge score must not blur the differences of the other trials.
    scale = np.maximum(scores.max(axis=0), np.median(scores))
    noise = scale * (_SINGLE_ROUNDING if is_single else ROUNDING)

    real = np.abs(a - b) > noise
    order = np.argsort(np.abs(a - b)[real])
    differences = (a - b)[real][order]
    noise = noise[real][order]
    sizes = np.abs(differences)
    ties_with_last = np.diff(sizes) <= np.maximum(noise[1:], noise[:-1])
    sizes[1:][ties_with_last] = 0
    return np.sign(differences) * np.maximum.accumulate(sizes)


def _rank_sum_sd(ranks: Array) -> float:
    return np.sqrt(ranks @ ranks) / 2


def _exact_p(statistic: float, ranks: Array) -> float:
    doubled = (2 * ranks).astype(int)  # tied ranks may end in a half
    return min(1.0, 2 * _signed_rank_cdf(doubled)[round(2 * statistic)])


def _signed_rank_cdf(ranks: Array) -> Array:
    """Return P(W <= w) for w from 0, where each rank is in the sum W or not, with even chances."""
    probabilities = np.ones(1)
    for rank in ranks:
        probabilities = (np.pad(probabilities, (0, rank)) + np.pad(probabilities, (rank, 0))) / 2
    return np.cumsum(probabilities)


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
    """Return the least difference of two mean ranks that Nemenyi's test finds significant."""
    return _range_quantile(ranks.shape[1], alpha) * _rank_difference_scale(ranks)


def nemenyi(ranks: Array, differences: Array) -> Array:
    """Return Nemenyi's p value for each difference of mean ranks, allowing for all pairs."""
    from scipy.stats import studentized_range

    return studentized_range.sf(
        np.abs(differences) / _rank_difference_scale(ranks), ranks.shape[1], np.inf
    )


@functools.cache
def _range_quantile(n_methods: int, alpha: float) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - alpha, n_methods, np.inf))


def _rank_difference_scale(ranks: Array) -> float:
    """Return the null standard error of a difference of mean ranks, divided by √2."""
    n_sets, n_methods = ranks.shape
    return float(np.sqrt(n_methods * (n_methods + 1) / (12 * n_sets)))
