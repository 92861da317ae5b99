"""Best-bin estimation of the class prior from positives (P) and unlabeled rows (U)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._diagnostics.note import Note
from .._frame.sample import OTHER, POSITIVE, Array, Sample, shares, without_fold
from .._inference.units import variance
from .._learners.basis import Basis
from .._methods.ranges import Range
from .._model_selection.duplicates import DuplicateGroups
from .._model_selection.folds import CrossFitResult, Splitter, cross_fit
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.risk import Risk
from .._optimize.solvers import newton
from .prior_range import PriorProfile

#: No risk is defined at a prior of 0 or 1, so estimates stay this far inside.
MARGIN = 0.005
#: With fewer observations in P or in U, the estimate is off by about 0.1 or more, even if the
#: classes lie far apart, and the interval does not cover the true prior.
_MIN_ROWS = 20
#: Ridge penalties to try for the scores, times the number of observations.
_PENALTIES = (1.0, 0.1, 0.01)
#: Garg's settings for the confidence bound: its level δ, and the margin γ.
_DELTA = 0.1
_GAMMA = 0.01
#: Scores no further apart than this are tied: no bin ends between them.
_TIED = 1e-9
#: Stands in for a share of zero, so that a bin without positives has a huge bound, not a NaN.
_TINY = 1e-300
_Z_95 = float(ndtri(0.975))
#: The unlabeled rows show no positives if the likelihood peaks under `_NONE`, and its upper limit
#: is under the estimate over `_OVERSTATED`, kept within `_HARDLY_ANY`.
_NONE = 0.001
_OVERSTATED = 3
_HARDLY_ANY = (0.01, 0.04)

NO_POSITIVES = (
    "Hardly any unlabeled rows score as high as the top positives. Either the unlabeled rows hold "
    "almost no positives, or the labelled positives are not a random sample. Give the prior from "
    "another source, or label positives from the same population."
)


@dataclass(frozen=True)
class EstimatedPrior:
    """Best-bin estimation (Garg et al. 2021) on cross-fitted scores of P against U.

    In a region that holds only positives, U's share of rows over P's is the share of positives in
    U; elsewhere it is larger. The estimate is that ratio in the top bin of scores whose upper
    confidence bound is least.

    Only the ranking is kept, so a bootstrap replicate needs new counts and no new fit. The ranking
    has an entry for each row in each fold that holds some of it, in order of falling score.
    """

    #: Whether P was taken out of U, and must be counted back in.
    single: bool
    #: For each entry: its row, the fraction of that row's count, and whether the row is in P.
    rows: Array
    fraction: Array
    is_positive: Array
    #: The entries after which a bin may end.
    ends: Array
    #: The design effects of P and of U: their counts over their effective sample sizes.
    inflation: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def fit(
        cls,
        sample: Sample,
        single: bool,
        splitter: Splitter,
        role: int = OTHER,
    ) -> EstimatedPrior:
        """Score the positives out of fold against the unlabeled rows, which have this `role`."""
        unlabeled = sample.role == role
        used = np.flatnonzero(sample.positive | unlabeled)
        x = sample.x[used]
        positive = sample.positive[used]
        weights = sample.total_weights[used]
        inflation = design_effects(sample, splitter.duplicates, role)
        size = (weights / np.where(positive, *inflation)).sum()
        found = _cross_fitted_scores(x, positive, weights, splitter.folds()[:, used], size)
        rows = found.rows
        return cls.of(found.scores, used[rows], found.shares, positive[rows], single, inflation)

    @classmethod
    def of(
        cls,
        scores: Array,
        rows: Array,
        fraction: Array,
        is_positive: Array,
        single: bool,
        inflation: tuple[float, float],
    ) -> EstimatedPrior:
        """Return the estimator that ranks the entries by their out-of-fold `scores`."""
        order = np.argsort(-scores, kind="stable")
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf) < -_TIED)
        return cls(single, rows[order], fraction[order], is_positive[order], ends, inflation)

    def __call__(self, counts: Array) -> Array:
        """Return the prior, (samples,), for `counts` of (samples, rows)."""
        count_p, count_u = self._counts(counts)
        n_p = count_p[:, -1:]
        n_u = count_u[:, -1:]
        share_p = np.maximum(count_p / n_p, _TINY)
        share_u = count_u / n_u

        # Take the ratio in the bin where its upper bound is least.
        noise = (n_p / self.inflation[0]) ** -0.5 + (n_u / self.inflation[1]) ** -0.5
        slack = (1 + _GAMMA) * np.sqrt(np.log(4 / _DELTA) / 2) * noise
        best = np.argmin((share_u + slack) / share_p, axis=1)[:, None]
        prior = np.take_along_axis(share_u / share_p, best, axis=1)
        if self.single:
            prior = (n_p + prior * n_u) / (n_p + n_u)
        return np.clip(prior[:, 0], MARGIN, 1 - MARGIN)

    def range(self, sample: Sample, z: float = _Z_95) -> Range:
        """Return the estimate, within the confidence limits for the normal quantile `z`."""
        estimate = self(sample.total_weights[None]).item()
        low, _, high = self._limits(sample, z).tolist()
        return Range(min(low, estimate), max(high, estimate), estimate)

    def finds_no_positives(self, sample: Sample) -> bool:
        """Return whether the likelihood peaks at a prior of 0, and rules out the estimate too."""
        _, peak, high = self._limits(sample, _Z_95)
        estimate = self(sample.total_weights[None]).item()
        return peak < _NONE and high < np.clip(estimate / _OVERSTATED, *_HARDLY_ANY)

    def for_fit(self, sample: Sample) -> Range:
        """Return the range at which to fit, or refuse to estimate the prior from these rows."""
        if self.finds_no_positives(sample):
            raise ValueError(f"The prior cannot be estimated. {NO_POSITIVES}")
        return Range(*np.clip(self.range(sample), MARGIN, 1 - MARGIN).tolist())

    def _counts(self, counts: Array) -> tuple[Array, Array]:
        """Count P and U in each top bin, through 0/1 masks: (samples, bins). The last has all."""
        by_entry = counts[:, self.rows] * self.fraction
        count_p = np.cumsum(by_entry * self.is_positive, axis=1)[:, self.ends]
        return count_p, np.cumsum(by_entry * ~self.is_positive, axis=1)[:, self.ends]

    def _limits(self, sample: Sample, z: float) -> Array:
        """Return the lower confidence limit of the prior, the likelihood's peak, and the upper."""
        count_p, count_u = (each[0] for each in self._counts(sample.total_weights[None]))
        totals = np.array([count_p[-1], count_u[-1]])
        sizes = totals / self.inflation / self._cluster_effects(sample)
        profile = PriorProfile.of(count_p / totals[0], count_u / totals[1], *sizes)
        low, high = profile.limits(z)
        limits = np.array([low, profile.peak, high])
        if not self.single:
            return limits
        labelled = totals[0] / totals.sum()
        priors = labelled + (1 - labelled) * limits
        noise = (1 - limits[1]) * z * np.sqrt(labelled * (1 - labelled) / sizes.sum())
        return (priors[1] + np.hypot(priors - priors[1], noise) * [-1, 0, 1]).clip(0, 1)

    def _cluster_effects(self, sample: Sample) -> Array:
        """Return the design effects of the clusters on the mean rank, in P and in U."""
        if sample.clusters is None:
            return np.ones(2)
        weights = sample.total_weights[self.rows] * self.fraction
        rank = np.cumsum(weights * self.is_positive)
        rank = rank[self.ends][np.searchsorted(self.ends, np.arange(len(rank)))]
        effects = []
        for side in self.is_positive, ~self.is_positive:
            terms = shares(weights, side) * (rank - shares(weights, side) @ rank)
            independent = (terms**2 / (sample.freq_weights[self.rows] * self.fraction)).sum()
            totals = np.bincount(sample.clusters[self.rows], terms, sample.clusters.max() + 1)
            effects.append(max(variance(sample, totals) / independent, 1.0) if independent else 1.0)
        return np.array(effects) * (sample.strata.variance_inflation if sample.strata else 1.0)


def design_effects(
    sample: Sample, duplicates: DuplicateGroups | None, role: int = OTHER
) -> tuple[float, float]:
    """Return the design effects of P and of U (`role`), from duplicates and sampling weights."""

    def inflation(of_role: int) -> float:
        copies = (
            1.0
            if duplicates is None
            else duplicates.inflation(sample.freq_weights, sample.role == of_role)
        )
        return copies * (sample.totals[of_role] / sample.effective_sizes[of_role])

    return inflation(POSITIVE), inflation(role)


def too_few_rows(sizes: Sequence[float]) -> Note | None:
    """Return a warning if P or U, the first and last of `sizes`, is too small to estimate π."""
    if min(sizes[0], sizes[-1]) >= _MIN_ROWS:
        return None
    return Note.warning(
        "too-few-for-prior",
        f"The estimated prevalence rests on {int(sizes[0])} positives and {int(sizes[-1])} "
        f"unlabeled rows, and is unreliable with fewer than {_MIN_ROWS} of either. Collect more "
        "rows, or take the prior from another source.",
    )


def _cross_fitted_scores(
    x: Array, positive: Array, weights: Array, folds: Array, size: float
) -> CrossFitResult:
    """Return out-of-fold kernel logistic scores, at the penalty with the least held-out loss.

    P and U weigh a half each. `size` is the number of independent observations.
    """
    matrix = Matrix(Basis.fit(x, weights)(x))
    loss = LOSSES["logistic"]

    def fit_and_score(fold: Array, held: Array) -> tuple[None, Array]:
        training = without_fold(weights[None], fold, positive)
        w_pos, w_neg = shares(training, positive) / 2, shares(training, ~positive) / 2
        coef = np.zeros((1, matrix.x.shape[1]))
        path = []
        for strength in _PENALTIES:  # each fit starts from the one before
            penalty = np.full_like(coef, strength / size)
            penalty[:, 0] = 0.0  # the intercept
            coef = newton(Risk(matrix, loss, w_pos, w_neg, penalty), coef)
            path.append(coef[0])
        return None, np.array(path) @ matrix.x[held].T

    found = cross_fit(fit_and_score, folds)
    held_out = (shares(weights, side)[found.rows] * found.shares for side in (positive, ~positive))
    losses = loss.weighted(found.scores, *held_out)[0].sum(axis=1)
    return found._replace(scores=found.scores[losses.argmin()])
