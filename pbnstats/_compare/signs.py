"""Tests of paired differences that ask only whether each is as likely to have the other sign."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from .._frame.sample import Array
from .differences import ROUNDING, Difference

#: The signed-rank p value is exact up to this many pairs, and up to the second number if there
#: are no ties or zeros. Beyond, it is the normal approximation.
_EXACT_TIED, _EXACT_UNTIED = 13, 50
#: With fewer gaps than this that are not zero, the approximation may not undercut the exact p.
_TOO_FEW_FOR_NORMAL = 10
#: Without ties or zeros, the signed-rank interval is exact up to this many pairs.
_EXACT_INTERVAL = 500
#: The most that single precision moves two equal gaps apart, as a fraction of the scores.
_SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)


def wilcoxon(a: Array, b: Array, alpha: float) -> Difference:
    """The signed-rank test, with the Hodges-Lehmann estimate and the rank-biserial correlation.

    As in R, all of them leave out the gaps of zero.
    """
    from scipy.stats import rankdata

    n_pairs = len(a)
    gaps = _nonzero_gaps(a, b)
    n = len(gaps)
    if not n:
        return Difference(
            n_pairs, estimate=0.0, low=0.0, high=0.0, statistic=0.0, df=np.inf, p=1.0, effect=0.0
        )
    ranks = rankdata(np.abs(gaps))
    untied = len(np.unique(ranks)) == n_pairs

    # 1. The statistic is the smaller of the two sums of ranks.
    statistic = min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())
    effect = ranks @ np.sign(gaps) / ranks.sum()
    if n_pairs <= (_EXACT_UNTIED if untied else _EXACT_TIED):
        p = _exact_p(statistic, ranks)
    else:
        p = 2 * ndtr((statistic - ranks.sum() / 2) / _rank_sum_sd(ranks))
        if n < _TOO_FEW_FOR_NORMAL:
            p = max(p, _exact_p(statistic, ranks))

    # 2. The estimate is the median of the averages of every two gaps, a gap with itself included.
    averages = np.sort(np.concatenate([gaps[i] + gaps[i:] for i in range(n)])) / 2
    estimate = float(np.median(averages))

    # 3. The interval runs between two of the averages. With too few gaps, it is unbounded.
    if n <= (_EXACT_INTERVAL if untied else _EXACT_TIED):
        place = int(np.searchsorted(_at_most(np.arange(1, n + 1)), alpha / 2))
    else:  # once the gaps are shifted, only those of one sign can tie
        place = max(0, round(ranks.sum() / 2 + ndtri(alpha / 2) * _rank_sum_sd(rankdata(gaps))))
    ends = np.concatenate([[-np.inf], averages, [np.inf]])
    return Difference(
        n_pairs, estimate, ends[place], ends[-1 - place], statistic, np.inf, p, effect
    )


def sign_test(
    gap: float, counts: Sequence[int], steps: Sequence[float], alpha: float
) -> tuple[float, float]:
    """Test `gap`, a sum in which `counts[i]` terms are `steps[i]` or its negative, against zero.

    Return the exact p value, and the largest gap that would not be significant. With steps of one
    size, this is the exact form of McNemar's test.
    """
    from scipy.stats import binom

    sums = np.zeros(1)
    chances = np.ones(1)
    for count, step in zip(counts, steps, strict=True):
        n_up = np.arange(count + 1)
        sums = np.add.outer(sums, (2 * n_up - count) * step).ravel()
        chances = np.outer(chances, binom.pmf(n_up, count, 0.5)).ravel()
    order = np.argsort(-np.abs(sums))
    sizes = np.abs(sums[order])
    at_least = np.cumsum(chances[order])
    at_least /= at_least[-1]
    p = at_least[sizes >= abs(gap) - ROUNDING][-1]
    return float(p), float(sizes[at_least >= alpha][0])


def _nonzero_gaps(a: Array, b: Array) -> Array:
    """Return the gaps that are more than rounding error, in order of size.

    Sizes that differ only by rounding error are made equal, so that ties do not depend on units.
    """
    scores = np.abs([a, b])
    # Scores that were kept in single precision show it by having no further digits.
    with np.errstate(over="ignore"):
        is_single = (scores == scores.astype(np.float32)).all() and (scores % 1).any()
    # One huge score must not blur the gaps of the other trials.
    scale = np.maximum(scores.max(axis=0), np.median(scores))
    noise = scale * (_SINGLE_ROUNDING if is_single else ROUNDING)

    real = np.abs(a - b) > noise
    order = np.argsort(np.abs(a - b)[real])
    gaps = (a - b)[real][order]
    noise = noise[real][order]
    sizes = np.abs(gaps)
    ties_with_last = np.diff(sizes) <= np.maximum(noise[1:], noise[:-1])
    sizes[1:][ties_with_last] = 0
    return np.sign(gaps) * np.maximum.accumulate(sizes)


def _rank_sum_sd(ranks: Array) -> float:
    return np.sqrt(ranks @ ranks) / 2


def _exact_p(statistic: float, ranks: Array) -> float:
    doubled = (2 * ranks).astype(int)  # tied ranks may end in a half
    return min(1.0, 2 * _at_most(doubled)[round(2 * statistic)])


def _at_most(ranks: Array) -> Array:
    """Return P(W <= w) for w from 0, where each rank is in the sum W or not, with even chances."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return np.cumsum(chances)
