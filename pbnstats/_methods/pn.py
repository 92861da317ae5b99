"""PN: ordinary supervised classification."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, shares
from .._io.record import Record
from .base import NEGATIVES, POSITIVES, Method, Weights, prior_of


@dataclass(frozen=True)
class PN(Method):
    """Supervised classification from positives P and negatives N. The risk is

        π mean_P loss(g) + (1 - π) mean_N loss(-g),

    where π is the prior. Without a `prior`, π is the sample's prevalence and the risk is the mean
    loss: under the logistic loss, that of logistic regression.
    """

    name = "pn"
    title = "PN classification"
    roles = (POSITIVES, NEGATIVES)

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        pi = self.pi(counts)
        return pi * counts.share(POSITIVE), (1 - pi) * counts.share(OTHER)

    def pi(self, counts: ReplicateWeights) -> Array:
        if self.prior is None:
            return (shares(counts.times) @ (counts.role == POSITIVE))[:, None]
        return prior_of(self.prior, counts)

    @property
    def stratified(self) -> bool:
        # Without a prior the prevalence is estimated, which adds to the intercept's standard error.
        return self.prior is not None

    def record(self, prior: float | None) -> Record:
        return Record(self.name, prior=self.prior)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.optional(record.number, "prior"))
