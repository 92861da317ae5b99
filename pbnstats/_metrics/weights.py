"""The rows that a classifier is judged on, and how they stand for a population's two classes.

Every design gives two samples: P, of positives, and O, of the others. A share h of O is positive:
none of known negatives, and some of unlabeled rows. So the negatives are (O - h P) / (1 - h), and
any measure is a function of two masses per row, of which the second can be below zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._frame.sample import Array, Sample, shares
from .._sensitivity.bounds.rates import Share

#: What the others are: negatives; a sample of the population; or the rest of one sample of it.
Others: TypeAlias = Literal["negatives", "case-control", "single"]


class ClassWeights(NamedTuple):
    """Each row's part in the population's positives, and in its negatives. They add up to 1."""

    positive: Array
    negative: Array


@dataclass(frozen=True)
class EvaluationWeights:
    """Each array is (rows,)."""

    #: Each row's weight in P, and in O. A positive with a confidence has both.
    positive: Array
    other: Array
    #: The number of observations that share that weight, and any cluster numbers from 0.
    counts: Array
    clusters: Array | None
    others: Others
    #: None if it is the share of the weight that is in P.
    stated_prior: float | None

    @cached_property
    def labelled_share(self) -> float:
        return float(self.positive.sum() / (self.positive.sum() + self.other.sum()))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The number of observations in P, and in O."""
        return int(self.counts[self.positive > 0].sum()), int(self.counts[self.other > 0].sum())

    @property
    def n_clusters(self) -> int | None:
        return None if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def prior(self) -> float:
        return self.labelled_share if self.stated_prior is None else self.stated_prior

    @property
    def needs_share(self) -> bool:
        """Whether the `labelled_share` enters the estimates, and so its noise their errors."""
        return self.stated_prior is None or self.others == "single"

    def mixture(self, labelled_share: Array | float) -> tuple[Array | float, Array | float]:
        """Return π and h, if that share of the weight were in P."""
        prior = labelled_share if self.stated_prior is None else self.stated_prior
        if self.others == "single":
            return prior, (prior - labelled_share) / (1 - labelled_share)
        return prior, 0.0 if self.others == "negatives" else prior

    def class_weights(
        self, positive: Array | None = None, other: Array | None = None, share: float | None = None
    ) -> ClassWeights:
        """Return the masses, with any of these in place of the jury's own."""
        of_positives = shares(self.positive if positive is None else positive)
        of_others = shares(self.other if other is None else other)
        prior, hidden = self.mixture(self.labelled_share if share is None else share)
        negatives = (of_others - hidden * of_positives) / (1 - hidden)
        return ClassWeights(prior * of_positives, (1 - prior) * negatives)

    def population(self) -> Array:
        """Return the weights under which the rows stand for the whole population."""
        return np.maximum(np.add(*self.class_weights()), 0)

    # Sampling noise. An influence is each row's part in the error of an estimate.

    def influence(self, gradient: ClassWeights, by_share: float = 0.0) -> Array:
        """Return that on a measure with these derivatives in the masses and `labelled_share`."""
        prior, hidden = self.mixture(self.labelled_share)
        in_others = (1 - prior) / (1 - hidden) * gradient.negative
        in_positives = prior * gradient.positive - hidden * in_others
        own = self.mean_influence(self.positive, in_positives) + self.mean_influence(
            self.other, in_others
        )
        return own + by_share * self.on_labelled_share()

    def mean_influence(self, weights: Array, values: Array) -> Array:
        """Return the influence on a weighted mean."""
        share = shares(weights)
        size = self.counts @ (weights > 0)
        return share * (values - share @ values) * np.sqrt(size / (size - 1))

    def on_labelled_share(self) -> Array:
        total = self.positive + self.other
        return self.mean_influence(total, self.positive / total)

    def by_unit(self, influence: Array) -> Array:
        """Return independent parts, whose squares add up to the variance."""
        if self.clusters is None:
            return influence / np.sqrt(self.counts)
        totals = np.bincount(self.clusters, influence)
        return totals * np.sqrt(len(totals) / (len(totals) - 1))

    def std_error(self, influence: Array) -> tuple[float, float]:
        """Return a standard error, and degrees of freedom that are few if few units make it up."""
        squares = self.by_unit(influence) ** 2
        variance = squares.sum()
        if not variance:
            return 0.0, np.inf
        units = self.counts if self.clusters is None else np.ones(len(squares))
        df = 2 / ((squares / variance) ** 2 / units).sum()
        return float(np.sqrt(variance)), float(min(df, units.sum() - 1))

    def share(self, weights: Array, events: Array, alpha: float) -> Share:
        """Return a weighted proportion, with the number of observations that it is worth."""
        rows = np.zeros(len(weights), dtype=int)
        sample = Sample(
            rows[:, None],
            rows,
            self.counts,
            self.clusters,
            False,
            sampling_weights=weights / self.counts,
        )
        return Share.of(sample, weights > 0, 1.0 * events, alpha)
