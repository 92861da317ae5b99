"""The accuracy of a PU fit, and a check of its prior, from the out-of-fold scores of P and U."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..._diagnostics.note import Affects, Note, SummaryRow
from ..._frame.sample import OTHER, POSITIVE, Array, Sample, shares
from ..._io.record import Record
from ..._methods.ranges import Range
from ..._metrics.metrics import METRICS, ClassifierOutput
from ..._metrics.weights import EvaluationWeights, Others
from ..._nuisance.best_bin import MARGIN
from ..._nuisance.prior_range import is_upper_bound
from .fold_models import CrossFitted

#: With fewer distinct unlabeled rows or positives, a fit warns: adapting is then no more accurate
#: than the novelty gate.
FEWEST_UNLABELED = 50
FEWEST_POSITIVES = 20
#: The prior is checked in the bins of the highest scores that hold these parts of the positives.
_PARTS = (0.5, 0.7, 0.9)
#: It is too high if the rows allow less than this share of it, by so many standard errors.
_TOO_HIGH = 0.95
_ERRORS_UNDER = 3.0
#: It is too low if they show this much more, or twice as much, by so many standard errors; and if
#: a higher one gains this much log-likelihood, or negatives thin out so. These are tuned choices.
_TOO_LOW = 0.05
_ERRORS_OVER = 2.5
_GAIN = 2.5
_THINNING = 0.6
_SIDES_95 = (-1.96, 1.96)


class _Bin(NamedTuple):
    """The shares of P and of U that a range of scores holds, and the sizes of those groups."""

    positives: float
    unlabeled: float
    n_positives: float
    n_unlabeled: float

    @property
    def ratio(self) -> float:
        """The share of positives in U, if the bin holds only positives; otherwise more."""
        return self.unlabeled / self.positives

    @property
    def low_ratio(self) -> float:
        """That, less its standard error."""
        variance = (1 - self.positives) / (self.positives * self.n_positives)
        variance += (1 - self.unlabeled) / (self.unlabeled * self.n_unlabeled)
        return self.ratio * (1 - np.sqrt(variance))

    def errors_over(self, share: float) -> float:
        """Return by how many standard errors U has more rows here than that share would give."""
        expected = min(share * self.positives, 1.0)
        variance = expected * (1 - expected) / self.n_unlabeled
        variance += share**2 * self.positives * (1 - self.positives) / self.n_positives
        return (self.unlabeled - expected) / np.sqrt(variance + self.n_unlabeled**-2)


@dataclass(frozen=True)
class Evidence:
    """The estimated accuracy and the check of the prior, which are saved without the rows.

    The accuracy's standard error allows for weights, duplicate rows and clusters, and takes the
    classifier as fixed.
    """

    accuracy: float
    error: float
    #: The prior that the rows point to, if they contradict the one that was used.
    other_prior: float | None
    prior: float
    n_positives: int
    n_unlabeled: int
    #: The 95% confidence limits of the accuracy over the prior's range, if it has one.
    limits: tuple[float, ...] | None = None
    #: Whether the prior is an estimate that only bounds the true one, and so flatters the accuracy.
    prior_is_bound: bool = False

    @classmethod
    def of(
        cls,
        sample: Sample,
        cross_fitted: CrossFitted,
        score: Array,
        prior: Range,
        single: bool,
        estimated: bool,
    ) -> Self:
        """`score` is (unique rows,). `estimated` says whether the prior came from these scores."""
        ranking = _Ranking(cross_fitted, score, single)
        other = None if estimated else _lower_prior(ranking, prior.low)
        if not estimated and other is None:
            other = _higher_prior(ranking, cross_fitted, prior.high, single)
        n_positives, n_unlabeled = map(round, ranking.sizes)
        own, *at_ends = _accuracies(sample, cross_fitted, score, prior, single)
        limits = None
        if at_ends:
            ends = [accuracy + side * error for accuracy, error in at_ends for side in _SIDES_95]
            limits = max(min(ends), 0.0), min(max(ends), 1.0)
        is_bound = estimated and is_upper_bound(prior)
        return cls(*own, other, prior.value, n_positives, n_unlabeled, limits, is_bound)

    def summary_rows(self) -> Iterator[SummaryRow]:
        """Yield the estimated accuracy, unless the rows contradict the prior that it needs."""
        if self.other_prior is not None:
            return
        text = f"{self.accuracy:.3f} (std err {self.error:.3f}, out of fold)"
        if self.limits is not None:
            span = "{:.3f} to {:.3f}".format(*self.limits)
            over = "over the prior's range, out of fold"
            text = (
                f"{span} ({over})"
                if self.prior_is_bound
                else f"{self.accuracy:.3f} ({span} {over})"
            )
        yield "Estimated accuracy", text

    def problems(self) -> Iterator[Note]:
        if self.n_unlabeled < FEWEST_UNLABELED or self.n_positives < FEWEST_POSITIVES:
            yield Note.warning(
                "too-few-to-learn",
                f"Too few rows to learn from: {self.n_positives} distinct positives and "
                f"{self.n_unlabeled} unlabeled rows, but this model needs at least "
                f"{FEWEST_POSITIVES} and {FEWEST_UNLABELED}. Its predictions are unreliable. "
                "Collect more rows, or use a linear model.",
            )
        if self.other_prior is None:
            return
        if self.other_prior < self.prior:
            finding = f"they allow a prevalence of at most about {self.other_prior:.2g}"
        else:
            finding = f"about {self.other_prior:.1%} of them look just like positives"
        yield Note.warning(
            "prior-contradicted",
            f"The unlabeled rows contradict the prior of {self.prior:.3g}: {finding}. The "
            "probabilities are therefore doubtful, and the accuracy is not estimated. Check the "
            "prior, that the unlabeled rows are a random sample of the population, and that the "
            "inputs tell the classes apart. If so, the labelled positives may not be a random "
            "sample of all positives: keep the prior, and label some positives among the "
            "unlabeled rows.",
            Affects.ESTIMATES,
        )

    def record(self) -> Record:
        return Record(
            "evidence",
            accuracy=self.accuracy,
            error=self.error,
            other_prior=self.other_prior,
            prior=self.prior,
            n_positives=self.n_positives,
            n_unlabeled=self.n_unlabeled,
            limits=self.limits,
            prior_is_bound=self.prior_is_bound,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            accuracy=record.number("accuracy"),
            error=record.number("error"),
            other_prior=record.optional(record.number, "other_prior"),
            prior=record.number("prior"),
            n_positives=record.whole("n_positives"),
            n_unlabeled=record.whole("n_unlabeled"),
            limits=record.added(record.items, "limits", float, 2),
            prior_is_bound=bool(record.added(record.flag, "prior_is_bound")),
        )


class _Ranking:
    """The out-of-fold scores of P and of U."""

    def __init__(self, cross_fitted: CrossFitted, score: Array, single: bool) -> None:
        counts = np.array(
            [cross_fitted.unique_rows.weights_in(group) for group in (POSITIVE, OTHER)]
        )
        self._score = score
        self._shares = shares(counts)
        #: The numbers of independent observations in P and in U.
        self.sizes = counts.sum(axis=1) / cross_fitted.inflation
        #: The share of the population that U lacks: in a single sample, the labelled rows.
        self.labelled = counts[0].sum() / counts.sum() if single else 0.0

    def in_unlabeled(self, prior: float) -> float:
        """Return the share of positives in U."""
        return max(prior - self.labelled, 0) / (1 - self.labelled)

    def as_prior(self, share: float) -> float:
        """Undo `in_unlabeled`."""
        return float(min(self.labelled + (1 - self.labelled) * share, 1 - MARGIN))

    def above(self, lowest: float) -> _Bin:
        return _Bin(*np.minimum(self._shares @ (self._score >= lowest), 1), *self.sizes)

    def top(self, parts: Sequence[float]) -> list[_Bin]:
        """Return the bins of the highest scores that hold these `parts` of the positives."""
        order = np.argsort(-self._score)
        ends = np.searchsorted(np.cumsum(self._shares[0, order]), parts)
        return [self.above(lowest) for lowest in self._score[order[ends]]]


def _accuracies(
    sample: Sample, cross_fitted: CrossFitted, score: Array, prior: Range, single: bool
) -> Iterator[tuple[float, float]]:
    """Yield the out-of-fold accuracy and its standard error, at the prior and at any two ends."""
    row, unique_row, share = cross_fitted.unique_rows.parts
    used = sample.role[row] <= OTHER
    row, score, share = row[used], score[unique_row[used]], share[used]
    role = sample.role[row]
    total = share * sample.total_weights[row]
    counts = share * sample.freq_weights[row]
    clusters = None
    if sample.clusters is None:
        # Duplicate rows count once. The part of the inflation that is due to weights is left out.
        by_weights = np.divide(sample.totals, sample.effective_sizes)[role]
        counts = counts * by_weights / np.array(cross_fitted.inflation)[role]
    else:
        clusters = np.unique(sample.clusters[row], return_inverse=True)[1]
    others: Others = "single" if single else "case-control"
    positive, other = total * (role == POSITIVE), total * (role == OTHER)
    output = ClassifierOutput(score, expit(score), score >= 0)
    for value in prior.value, *prior.ends:
        weights = EvaluationWeights(positive, other, counts, clusters, others, value)
        _, influence = METRICS["accuracy"].with_influence(weights, output)
        yield METRICS["accuracy"].estimate(weights, output), weights.std_error(influence)[0]


def _lower_prior(ranking: _Ranking, prior: float) -> float | None:
    """Return the prior that the rows allow, if too few of them look like positives for this one."""
    least = _TOO_HIGH * ranking.in_unlabeled(prior)
    short = [each.ratio for each in ranking.top(_PARTS) if each.errors_over(least) < -_ERRORS_UNDER]
    return ranking.as_prior(min(short)) if short else None


def _higher_prior(
    ranking: _Ranking, cross_fitted: CrossFitted, prior: float, single: bool
) -> float | None:
    """Return the prior that the rows point to, if too many look like positives for this one."""
    share = ranking.in_unlabeled(prior)
    bins = ranking.top(_PARTS)

    # 1. Those may be negatives that look like positives.
    top, _, most = bins
    if top.errors_over(share + min(_TOO_LOW, share)) < _ERRORS_OVER:
        return None
    higher = ranking.as_prior(top.ratio)
    if all(each.errors_over(1.0) > -_ERRORS_OVER for each in bins):
        return higher  # there is no sign of any negative

    # 2. But if that share of the negatives reached the top, more would lie just under it.
    reaching = (top.ratio - share) / (1 - share)
    low = min(top.low_ratio, 1 - MARGIN)
    under = (most.unlabeled - low * most.positives) / (1 - low)
    if under < _THINNING * reaching:
        return higher

    # 3. The likelihood judges the same from all the scores.
    own, *others = (
        cross_fitted.calibrate(each, single)[1] for each in (prior, (prior + higher) / 2, higher)
    )
    return higher if max(others) - own > _GAIN else None
