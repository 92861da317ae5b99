"""Confidence limits for the share of positives among unlabeled rows, even if the classes overlap.

Take the rows that score above the positives' 10% quantile, and let t be the normal score of a row's
rank among the positives. The density ratio of U to P is modelled there as π + exp(b - a t): the
positives in U give a constant, and the negatives thin out. The limits are those of the profile
likelihood of π, with the lower one reduced for negatives that the scores cannot tell from
positives. docs/methods/prevalence.md has the method, and benchmarks/prior.py the coverage.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from .._frame.sample import Array, shares
from .._methods.ranges import Range

#: The model covers this share of the positives, in bins that hold about equally many.
_COVERED = 0.9
_N_BINS = 30
#: The values of a that are tried.
_SLOPES = np.geomspace(0.05, 8, 28)
#: a is at least this share of what it is for normal classes that overlap as much. With no least
#: value, negatives could always pass for the constant.
_OF_NORMAL_SLOPE = 0.5
#: For each negative that the model finds, up to this many more may rank just as the positives do.
#: A noisy score or a skewed input gives such negatives. With more, the interval is too high.
_HIDDEN = 2.0
#: The values that are tried for the share of negatives among the unlabeled rows that are covered.
_IMPURITIES = np.linspace(0, 1, 401)
#: The estimate is called an upper bound if its lower confidence limit is under this share of it.
#: An estimated accuracy is then given only as a range.
_UPPER_BOUND_BELOW = 2 / 3
#: Shares are kept this far from 0 and 1.
_EPSILON = 1e-4


class PriorProfile(NamedTuple):
    """The profile likelihood. Each array has an entry for each of `_IMPURITIES`."""

    #: The share of positives in U, and the share of its negatives that are among the rows covered.
    shares: Array
    overlaps: Array
    #: Twice the log-likelihood ratio against the best.
    deviances: Array
    #: The variance of a share's logarithm, given the impurity.
    variance: float

    @classmethod
    def of(cls, share_p: Array, share_u: Array, n_p: float, n_u: float) -> Self:
        """Fit to the shares of P and U at or above each score, and their effective sample sizes."""
        # 1. Bin the rows. Their totals give the mean density ratio; half a row keeps that finite.
        ends = np.unique(np.searchsorted(share_p, np.linspace(0, _COVERED, _N_BINS + 1)[1:]))
        reached_p, reached_u = np.append(0, share_p[ends]), np.append(0, share_u[ends])
        count_p, count_u = n_p * np.diff(reached_p), n_u * np.diff(reached_u)
        covered_p, covered_u = reached_p[-1], (count_u.sum() + 0.5) / (n_u + 1)
        variance = (1 - covered_p + 0.5 / n_p) / (covered_p * n_p)
        variance += (1 - covered_u) / (covered_u * n_u)
        positives = np.minimum(covered_u / covered_p * (1 - _IMPURITIES), 1 - _EPSILON)
        overlaps = np.clip(_IMPURITIES * covered_u / (1 - positives), _EPSILON, 1 - _EPSILON)

        # 2. Find the likelihood of each bin's labels, by impurity and slope.
        edges = ndtri(np.minimum(reached_p, 1 - 0.5 / max(n_p, 1)))
        negatives = np.diff(ndtr(edges - _SLOPES[:, None]), axis=1) + np.finfo(float).tiny
        thinning = shares(negatives) / shares(count_p)
        impurity = _IMPURITIES[:, None, None]
        odds = count_u.sum() / count_p.sum() * (1 - impurity + impurity * thinning)
        likelihood = (xlogy(count_u, odds) - (count_u + count_p) * np.log1p(odds)).sum(axis=2)

        # 3. Maximise it over the slopes that the overlap allows.
        least = np.minimum(_OF_NORMAL_SLOPE * (edges[-1] - ndtri(overlaps)), _SLOPES[-1])
        best = np.where(least[:, None] <= _SLOPES, likelihood, -np.inf).max(axis=1)
        return cls(positives, overlaps, 2 * (best.max() - best), variance)

    @property
    def peak(self) -> float:
        """The share of positives with the highest likelihood."""
        return float(self.shares[self.deviances.argmin()])

    def limits(self, z: float) -> tuple[float, float]:
        """Return the confidence limits for the normal quantile `z`."""
        inside = self.deviances <= z**2
        factors = np.exp(np.sqrt((z**2 - self.deviances[inside]) * self.variance))
        low, high = (self.shares[inside] / factors).min(), (self.shares[inside] * factors).max()
        # The ratio levels off too soon where the score ranks the top rows by noise, or where an
        # input has an exponential tail. Either way it hides more negatives the more of them are
        # covered.
        hidden = min(_HIDDEN * self.overlaps[self.deviances.argmin()], 1 - _EPSILON)
        return max(float((low - hidden) / (1 - hidden)), 0.0), min(float(high), 1.0)


def is_upper_bound(estimate: Range) -> bool:
    """Return whether the prior may be so far below its estimate that this is an upper bound."""
    return estimate.low < estimate.value * _UPPER_BOUND_BELOW
