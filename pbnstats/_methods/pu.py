"""PU: the likelihood of which rows are labelled, among positives and unlabeled rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._core.likelihood import Likelihood
from .._core.losses import Loss
from .._core.record import Record
from .._core.sample import OTHER, POSITIVE, SEPARATE, Array, Counts, shares
from .adaptation import Adaptation
from .base import (
    DISTRUST,
    POSITIVES,
    UNLABELED,
    Fact,
    FinishedFit,
    Group,
    Method,
    ShareEffects,
    Weights,
    prior_of,
)
from .nnpu import NNPU
from .pn import PN
from .upu import TwoDesigns

KNOWN_NEGATIVES = Group("Known negatives")
#: The mean sampling weights of two separate samples are brought within this factor.
_MOST_UNEVEN = 2


@dataclass(frozen=True)
class PU(TwoDesigns):
    """The risk is the mean of `Likelihood` over P and U pooled."""

    name = "pu"
    title = "PU classification by likelihood"
    is_likelihood = True

    def weights(self, counts: Counts, sigma: Array | None, k: float) -> Weights:
        pooled = shares(counts.times, counts.group != SEPARATE)
        return pooled * (counts.group == POSITIVE), pooled * (counts.group == OTHER)

    def loss(self, counts: Counts, chosen: Loss) -> Likelihood:
        return self._likelihood(counts)

    @property
    def simpler(self) -> tuple[Method, ...]:
        return PN(self.prior), NNPU(self.prior, single=self.single)

    @property
    def no_sandwich(self) -> str | None:
        if self.prior_estimated:
            return "it would leave out the noise in the estimate of π"
        return None

    def balance(self, sizes: Array, totals: Array) -> Array:
        """Two samples may be pooled in any proportion, but a very uneven one wastes rows."""
        means = totals / sizes
        if not self.single:
            reach = means[POSITIVE] * np.array([1 / _MOST_UNEVEN, _MOST_UNEVEN])
            means[OTHER] = np.clip(means[OTHER], *reach)
        means[SEPARATE:] = means[OTHER]
        return means * sizes

    def share_effects(self, counts: Counts, score: Array) -> ShareEffects:
        likelihood = self._likelihood(counts)
        ceiling = likelihood.ceiling
        p, not_p, not_q = likelihood.chances(score)
        along = ceiling * p * not_p
        share = _labelled_share(counts)
        if self.single:  # a 0/1 mask: a ceiling that was cut to 1 does not follow the share
            return ShareEffects(along, (ceiling < 1) * ceiling * p * not_q / share)
        return ShareEffects(along, along / (share * (1 - share)))

    def population(self, counts: Counts, sigma: Array | None, k: float) -> Array:
        if self.single:
            return shares(counts.times, counts.group != SEPARATE)
        return counts.share(OTHER)

    @property
    def prior_origin(self) -> str:
        kept = self.adaptation and self.adaptation.prior_origin
        return f"kept from the first fit, where it was {kept}" if kept else super().prior_origin

    def heading(self, fit: FinishedFit) -> str:
        return f"{self.title}, adapted to a batch" if self.adaptation else self.title

    def design_facts(self) -> Iterator[Fact]:
        if self.adaptation:
            yield "Adapted from", self.adaptation.source
        yield from super().design_facts()

    def risk_problem(self, fit: FinishedFit) -> str | None:
        if not fit.failed or fit.alpha:
            return None
        return (
            "The likelihood has no maximum, and coefficients run off towards infinity. That "
            "happens when the classes separate, a level holds one class only, or the prior is "
            f"wrong. {DISTRUST}, or the estimates. Leave alpha at its default, simplify the "
            "formula, or check the prior."
        )

    def risk_notes(self, fit: FinishedFit) -> Iterator[str]:
        share = fit.labelled_share
        if self.single and share >= (fit.prior or 0):
            yield (
                f"The share that is labelled, {share:.3g}, is at least the prior. So every "
                "positive is taken as labelled, and this is ordinary logistic regression. If some "
                "are not, raise the prior."
            )

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name,
            prior=prior,
            prior_estimated=self.prior_estimated,
            single=self.single,
            negatives=KNOWN_NEGATIVES in self.groups,
            adaptation=self.adaptation and self.adaptation.record(),
        )

    @classmethod
    def from_record(cls, record: Record) -> PU:
        kind = PUWithNegatives if record.flag("negatives") else PU
        adaptation = record.added(record.child, "adaptation", "adaptation")
        return kind(
            record.number("prior"),
            record.flag("prior_estimated"),
            record.flag("single"),
            adaptation=None if adaptation is None else Adaptation.from_record(adaptation),
        )

    def _likelihood(self, counts: Counts) -> Likelihood:
        positives, unlabeled = (counts.times * (counts.group == j) for j in (POSITIVE, OTHER))
        return Likelihood.of(positives, unlabeled, prior_of(self.prior, counts), self.single)


@dataclass(frozen=True)
class PUWithNegatives(PU):
    """The same, with known negatives in the sample for a learner that has a use for them.

    They may be biased, so they have no weight in the likelihood.
    """

    groups = (POSITIVES, UNLABELED, KNOWN_NEGATIVES)


def _labelled_share(counts: Counts) -> Array:
    """Return (samples, 1): the share of P in P and U pooled."""
    return (counts.size(POSITIVE) / (counts.size(POSITIVE) + counts.size(OTHER)))[:, None]
