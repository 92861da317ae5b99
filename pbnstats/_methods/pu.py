"""PU classification by maximum likelihood, from positives and unlabeled rows."""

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
#: The mean sampling weights of two separate samples are scaled to lie within this ratio.
_MAX_WEIGHT_RATIO = 2


class ShareEffects(NamedTuple):
    """Derivatives for the likelihood's dependence on the labelled share, each (samples, rows)."""

    #: The derivative of an observation's probability of being labelled with respect to its score.
    probability_slope: Array
    #: The expected cross-derivative of its loss with respect to the score and the labelled share.
    cross_derivative: Array


@dataclass(frozen=True)
class PU(PUBase):
    """Maximum-likelihood PU classification (Lancaster and Imbens 1996; Ward et al. 2009).

    The risk is the mean, over the pooled positives P and unlabeled rows U, of

        -[s log h + (1 - s) log(1 - h)],

    where s is 1 in P and 0 in U, and h is the probability of being labelled. With f = expit(g) and
    the prior π, h has the odds f n_P / (π n_U) in a case-control sample; in a single sample it is c
    f, where c = min(n_P / (π (n_P + n_U)), 1). The loss is `Likelihood`.
    """

    name = "pu"
    title = "PU classification by likelihood"

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        pooled = shares(counts.times, counts.role != SEPARATE)
        return pooled * (counts.role == POSITIVE), pooled * (counts.role == OTHER)

    def loss(self, counts: ReplicateWeights, chosen: Loss) -> Likelihood:
        return self._likelihood(counts)

    @property
    def starting_methods(self) -> tuple[Method, ...]:
        """Methods whose fits serve as starting values, since the likelihood is not concave."""
        return PN(self.prior), NNPU(self.prior, single=self.single)

    def balance(self, sizes: Array, totals: Array) -> Array:
        """Return each role's total sampling weight, limiting the ratio between two samples.

        Separate samples may be pooled in any proportion, but a very uneven one is inefficient.
        """
        means = totals / sizes
        if not self.single:
            limits = means[POSITIVE] * np.array([1 / _MAX_WEIGHT_RATIO, _MAX_WEIGHT_RATIO])
            means[OTHER] = np.clip(means[OTHER], *limits)
        means[SEPARATE:] = means[OTHER]
        return means * sizes

    def share_effects(self, counts: ReplicateWeights, score: Array) -> ShareEffects:
        """Return the derivatives that inference needs to allow for the labelled share."""
        likelihood = self._likelihood(counts)
        ceiling = likelihood.ceiling
        p, not_p, not_q = likelihood.chances(score)
        along = ceiling * p * not_p
        share = _labelled_share(counts)
        if self.single:  # a ceiling clipped at 1 does not depend on the labelled share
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
    """`PU` with known negatives in the sample, for learners that can use them.

    The negatives may be biased, so they have no weight in the likelihood.
    """

    roles = (POSITIVES, UNLABELED, KNOWN_NEGATIVES)


def _labelled_share(counts: ReplicateWeights) -> Array:
    """Return (samples, 1): the share of P in P and U pooled."""
    return (counts.size(POSITIVE) / (counts.size(POSITIVE) + counts.size(OTHER)))[:, None]
