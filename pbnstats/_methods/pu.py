"""PU: the likelihood of which rows are labelled, among positives and unlabeled rows."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.likelihood import Likelihood
from .._core.losses import Loss
from .._core.record import Record
from .._core.sample import OTHER, POSITIVE, SEPARATE, Array, Counts, shares
from .base import POSITIVES, UNLABELED, Group, Weights, prior_of
from .upu import TwoDesigns

KNOWN_NEGATIVES = Group("Known negatives")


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
        positives, unlabeled = (counts.times * (counts.group == j) for j in (POSITIVE, OTHER))
        return Likelihood.of(positives, unlabeled, prior_of(self.prior, counts), self.single)

    def population(self, counts: Counts, sigma: Array | None, k: float) -> Array:
        if self.single:
            return shares(counts.times, counts.group != SEPARATE)
        return counts.share(OTHER)

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name,
            prior=prior,
            prior_estimated=self.prior_estimated,
            single=self.single,
            negatives=KNOWN_NEGATIVES in self.groups,
        )

    @classmethod
    def from_record(cls, record: Record) -> PU:
        kind = PUWithNegatives if record.flag("negatives") else PU
        return kind(record.number("prior"), record.flag("prior_estimated"), record.flag("single"))


@dataclass(frozen=True)
class PUWithNegatives(PU):
    """The same, with known negatives in the sample for a learner that has a use for them.

    They may be biased, so they have no weight in the likelihood.
    """

    groups = (POSITIVES, UNLABELED, KNOWN_NEGATIVES)
