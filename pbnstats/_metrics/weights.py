"""`EvaluationWeights`: how scored rows stand for a population's classes, and their sampling noise.

Every design gives two samples: P, of positives, and O, of the others. A share h of O is positive:
none of known negatives, and some of unlabeled rows. So the negatives are (O - h P) / (1 - h), and
any metric is a function of two class weights per row, of which the second can be below zero.

Standard errors come from linearisation: a row's *influence* is its term in the first-order
expansion of an estimate.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._frame.sample import Array, Sample, shares
from .._frame.strata import Strata, describe_units
from .._inference.units import satterthwaite_df
from .._sensitivity.bounds.rates import Share

#: What O is: negatives; a sample of the population; or the rest of one sample of it.
Others: TypeAlias = Literal["negatives", "case-control", "single"]


class ClassWeights(NamedTuple):
    """Each row's weight as a positive, and as a negative, of the population. They add up to 1."""

    positive: Array
    negative: Array


@dataclass(frozen=True)
class EvaluationWeights:
    """The labels, weights, clusters and prior that a metric is computed with.

    Each array is (rows,).
    """

    #: Each row's total weight in P, and in O. A positive with a confidence has both.
    positive: Array
    other: Array
    #: The number of observations that share that weight, and any cluster numbers from 0.
    counts: Array
    clusters: Array | None
    others: Others
    #: None if the prior is the `labelled_share`.
    stated_prior: float | None
    #: The prior of the unlabeled rows' population, if the figures are for another.
    unlabeled_prior: float | None = None
    #: A factor on every variance, for the noise of refitting in cross-validation.
    variance_inflation: float = 1.0
    strata: Strata | None = None
    #: (rows, axes): the relative change in `other` by each axis of a reference sample's noise.
    reference_effects: Array | None = None

    @cached_property
    def total(self) -> Array:
        return self.positive + self.other

    @cached_property
    def labelled_share(self) -> float:
        """The share of the total weight that is in P."""
        return float(self.positive.sum() / (self.positive.sum() + self.other.sum()))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The number of observations in P, and in O."""
        return int(self.size_of(self.positive)), int(self.size_of(self.other))

    @property
    def n_clusters(self) -> int | None:
        return None if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def units(self) -> str | None:
        """Any clusters and strata in words."""
        n_strata = None if self.strata is None else len(self.strata.sizes)
        return describe_units(round(self.counts.sum()), self.n_clusters, n_strata)

    @property
    def prior(self) -> float:
        return self.labelled_share if self.stated_prior is None else self.stated_prior

    @property
    def needs_share(self) -> bool:
        """Whether the `labelled_share` enters the estimates, and so their standard errors."""
        return self.stated_prior is None or self.others == "single"

    def size_of(self, sample: Array) -> float:
        """Return the number of observations that have a positive weight in `sample`."""
        return float(self.counts @ (sample > 0))

    def mixture(self, labelled_share: Array | float) -> tuple[Array | float, Array | float]:
        """Return the prior π and the share h of positives in O, at a given `labelled_share`."""
        prior = labelled_share if self.stated_prior is None else self.stated_prior
        mixed = prior if self.unlabeled_prior is None else self.unlabeled_prior
        if self.others == "single":
            return prior, (mixed - labelled_share) / (1 - labelled_share)
        return prior, 0.0 if self.others == "negatives" else mixed

    def class_weights(
        self, positive: Array | None = None, other: Array | None = None, share: float | None = None
    ) -> ClassWeights:
        """Return the class weights. An argument replaces P, O or the `labelled_share`."""
        of_positives = shares(self.positive if positive is None else positive)
        of_others = shares(self.other if other is None else other)
        prior, hidden = self.mixture(self.labelled_share if share is None else share)
        negatives = (of_others - hidden * of_positives) / (1 - hidden)
        return ClassWeights(prior * of_positives, (1 - prior) * negatives)

    def population(self) -> Array:
        """Return the weights under which the rows stand for the whole population."""
        return np.maximum(np.add(*self.class_weights()), 0)

    def influence(self, gradient: ClassWeights, by_share: float = 0.0) -> Array:
        """Return each row's influence on a metric.

        `gradient` has the metric's derivatives in the class weights, and `by_share` its derivative
        in the `labelled_share`.
        """
        prior, hidden = self.mixture(self.labelled_share)
        in_others = (1 - prior) / (1 - hidden) * gradient.negative
        in_positives = prior * gradient.positive - hidden * in_others
        return (
            self.mean_influence(self.positive, in_positives)
            + self.mean_influence(self.other, in_others)
            + by_share * self.mean_influence(self.total, self.positive / self.total)
        )

    def mean_influence(self, sample: Array, values: Array) -> Array:
        """Return each row's influence on the mean of `values` under the weights `sample`."""
        share = shares(sample)
        factor = 1.0 if self.strata else _small_sample_factor(self.size_of(sample))
        return share * (values - share @ values) * factor

    def by_unit(self, influence: Array) -> Array:
        """Return a term for each row or cluster. Their squares add up to the variance."""
        influence = influence * np.sqrt(self.variance_inflation)
        if self.strata is not None:
            return self.strata.deviations(self._of_unit(influence)) * np.sqrt(self.strata.counts)
        if self.clusters is None:
            return influence / np.sqrt(self.counts)
        totals = np.bincount(self.clusters, influence)
        return totals * _small_sample_factor(len(totals))

    def std_error(self, influence: Array) -> tuple[float, float]:
        """Return a standard error, and degrees of freedom that are few if few units dominate it."""
        squares = self.by_unit(influence) ** 2
        variance = squares.sum()
        if not variance:
            return 0.0, np.inf
        std_error = float(np.sqrt(variance + self._reference_variance(influence)))
        if self.strata is not None:
            return std_error, satterthwaite_df(self._design(self.total), self._of_unit(influence))
        units = self.counts if self.clusters is None else np.ones(len(squares))
        df = 2 / ((squares / variance) ** 2 / units).sum()
        return std_error, float(min(df, units.sum() - 1))

    def proportion(self, sample: Array, events: Array, alpha: float) -> Share:
        """Return the share of `events` under the weights `sample`, with its effective size."""
        value, size = Share.of(self._design(sample), sample > 0, 1.0 * events, alpha)
        size /= self.variance_inflation
        if self.reference_effects is not None and 0 < value < 1:
            added = self._reference_variance(self.mean_influence(sample, events))
            size /= 1 + size * added / (value * (1 - value))
        return Share(value, size)

    def _reference_variance(self, influence: Array) -> float:
        """Return the variance that a reference sample adds, through the negatives' weights."""
        if self.reference_effects is None:
            return 0.0
        return float(np.sum((influence @ self.reference_effects) ** 2))

    def _design(self, sample: Array) -> Sample:
        """Return the rows as a `Sample` whose total weights are `sample`."""
        rows = np.zeros(len(sample), dtype=int)
        each = sample / self.counts
        return Sample(
            rows[:, None],
            rows,
            self.counts,
            self.clusters,
            False,
            sampling_weights=each,
            strata=self.strata,
        )

    def _of_unit(self, influence: Array) -> Array:
        """Return the influence of each cluster, or else of one observation of each row."""
        if self.clusters is None:
            return influence / self.counts
        return np.bincount(self.clusters, influence)


def _small_sample_factor(n_units: float) -> float:
    """Return √(n / (n - 1)), which makes the variance of a mean unbiased; 1 for a single unit."""
    return float(np.sqrt(n_units / (n_units - 1))) if n_units > 1 else 1.0
