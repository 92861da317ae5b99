"""PU: the likelihood of which rows are labelled, among positives and unlabeled rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._frame.sample import OTHER, POSITIVE, SEPARATE, Array, ReplicateWeights, shares
from .._io.record import Record
from .._optimize.losses import Likelihood, Loss
from .base import POSITIVES, UNLABELED, Method, Role, Weights, prior_of
from .nnpu import NNPU
from .pn import PN
from .upu import PUBase

KNOWN_NEGATIVES = Role("Known negatives")
#: The mean sampling weights of two separate samples are brought within this factor.
_MAX_WEIGHT_RATIO = 2


class ShareEffects(NamedTuple):
    """How the likelihood depends on the labelled share. Both arrays are (samples, rows)."""

    #: The derivative, in the score, of an observation's chance of being labelled.
    along: Array
    #: The expected derivative of its loss's slope in the labelled share.
    against: Array


@dataclass(frozen=True)
class PU(PUBase):
    """The risk is the mean of `Likelihood` over P and U pooled."""

    name = "pu"
    title = "PU classification by likelihood"

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        pooled = shares(counts.times, counts.role != SEPARATE)
        return pooled * (counts.role == POSITIVE), pooled * (counts.role == OTHER)

    def loss(self, counts: ReplicateWeights, chosen: Loss) -> Likelihood:
        return self._likelihood(counts)

    @property
    def simpler(self) -> tuple[Method, ...]:
        """Methods whose fits are good starting points, since the likelihood is not concave."""
        return PN(self.prior), NNPU(self.prior, single=self.single)

    def balance(self, sizes: Array, totals: Array) -> Array:
        """Two samples may be pooled in any proportion, but a very uneven one wastes rows."""
        means = totals / sizes
        if not self.single:
            limits = means[POSITIVE] * np.array([1 / _MAX_WEIGHT_RATIO, _MAX_WEIGHT_RATIO])
            means[OTHER] = np.clip(means[OTHER], *limits)
        means[SEPARATE:] = means[OTHER]
        return means * sizes

    def share_effects(self, counts: ReplicateWeights, score: Array) -> ShareEffects:
        likelihood = self._likelihood(counts)
        ceiling = likelihood.ceiling
        p, not_p, not_q = likelihood.chances(score)
        along = ceiling * p * not_p
        share = _labelled_share(counts)
        if self.single:  # a 0/1 mask: a ceiling that was cut to 1 does not follow the share
            return ShareEffects(along, (ceiling < 1) * ceiling * p * not_q / share)
        return ShareEffects(along, along / (share * (1 - share)))

    def population(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Array:
        if self.single:
            return shares(counts.times, counts.role != SEPARATE)
        return counts.share(OTHER)

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name,
            prior=prior,
            prior_estimated=self.prior_estimated,
            single=self.single,
            negatives=KNOWN_NEGATIVES in self.roles,
        )

    @classmethod
    def from_record(cls, record: Record) -> PU:
        method_class = PUWithNegatives if record.flag("negatives") else PU
        return method_class(
            record.number("prior"), record.flag("prior_estimated"), record.flag("single")
        )

    def _likelihood(self, counts: ReplicateWeights) -> Likelihood:
        positives, unlabeled = (counts.times * (counts.role == j) for j in (POSITIVE, OTHER))
        return Likelihood.of(positives, unlabeled, prior_of(self.prior, counts), self.single)


@dataclass(frozen=True)
class PUWithNegatives(PU):
    """The same, with known negatives in the sample for a learner that has a use for them.

    They may be biased, so they have no weight in the likelihood.
    """

    roles = (POSITIVES, UNLABELED, KNOWN_NEGATIVES)


def _labelled_share(counts: ReplicateWeights) -> Array:
    """Return (samples, 1): the share of P in P and U pooled."""
    return (counts.size(POSITIVE) / (counts.size(POSITIVE) + counts.size(OTHER)))[:, None]
