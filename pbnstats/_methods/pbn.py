"""PbN: classification from positives and biased negatives, with and without debiasing for σ̃."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights
from .._io.record import Record
from .base import BIASED_NEGATIVES, POSITIVES, POWER_K, SIGMA_FLOOR, Method, Weights, prior_of

#: The default share of the negatives that are observable, as in the paper's simulations.
_OBSERVABLE_SHARE = 0.2
#: A log density ratio is clipped here, since exp overflows a little above 700.
_MAX_LOG_RATIO = 600
#: Probabilities are kept this far from 0 and 1.
_EPSILON = 1e-9


@dataclass(frozen=True)
class PbN(Method):
    """PbN classification with a skew-adjusted σ̃ (Watanabe and Matsui). The risk is

        π mean_P loss(g) + ρ mean_bN loss(-g) + (π + ρ) mean_S [w loss(-g)],  w = (1 - σ̃^k) / σ̃^k,

    where π is the prior and ρ the population's share of observable negatives. S is the observable
    cases: the positives P and observed negatives bN, mixed in the ratio π : ρ whatever their sample
    sizes. σ̃ estimates the probability that a case is observable, and the power k corrects its
    skew. Through w, each row also represents the unobserved negatives near it.
    """

    name = "pbn"
    title = "PbN classification"
    roles = (POSITIVES, BIASED_NEGATIVES)
    tuning = POWER_K
    aims_at_phi = True

    #: The ρ that a saved model was fitted with.
    saved_rho: float | None = None

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        return self.weights_by_k(counts, sigma)(k)

    def weights_by_k(
        self, counts: ReplicateWeights, sigma: Array | None
    ) -> Callable[[float], Weights]:
        assert sigma is not None
        pi = prior_of(self.prior, counts)
        rho = self.rho(counts)
        positives = pi * counts.share(POSITIVE)
        negatives = rho * counts.share(OTHER)
        pooled = positives + negatives
        log_sigma = np.log(sigma)
        return lambda k: (positives, negatives + pooled * (np.exp(-k * log_sigma) - 1))

    def rho(self, counts: ReplicateWeights) -> Array:
        rho = self.saved_rho if self.given_rho is None else self.given_rho
        if rho is not None:
            return np.full((len(counts), 1), rho)
        return _OBSERVABLE_SHARE * (1 - prior_of(self.prior, counts))

    def sigma(self, counts: ReplicateWeights, log_ratio: Array) -> Array:
        """Return σ̃ from the log density ratio log p_P - log p_bN, both (samples, rows).

        This is the paper's formula (4), written as 1 - λ q: λ is the share of the negatives that
        are unobservable, and q is the probability of being negative.
        """
        pi = prior_of(self.prior, counts)
        ratio = np.exp(np.minimum(log_ratio, _MAX_LOG_RATIO))
        negative = 1 / (1 + pi / (1 - pi) * ratio)
        return np.clip(1 - self._unseen_share(counts) * negative, SIGMA_FLOOR, 1.0)

    def log_ratio(self, counts: ReplicateWeights, sigma: Array) -> Array:
        """Return the log density ratio that gives `sigma`, up to its floor and rounding."""
        negative = np.clip(self._negative_probability(counts, sigma), _EPSILON, 1 - _EPSILON)
        return -logit(negative) - logit(prior_of(self.prior, counts))

    def _unseen_share(self, counts: ReplicateWeights) -> Array:
        """Return λ, (samples, 1): the share of the negatives that cannot be observed."""
        return 1 - self.rho(counts) / (1 - prior_of(self.prior, counts))

    def _negative_probability(self, counts: ReplicateWeights, sigma: Array) -> Array:
        """Return q, (samples, rows): the probability of being negative, from σ̃ = 1 - λ q."""
        return np.minimum((1 - sigma) / np.maximum(self._unseen_share(counts), _EPSILON), 1)

    def population(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Array:
        """Return the population weights, with the observed negatives standing for all negatives."""
        pi = prior_of(self.prior, counts)
        return pi * counts.share(POSITIVE) + (1 - pi) * counts.share(OTHER)

    def corrected(self) -> CorrectedPbN:
        """Return the method whose risk a debiased fit minimises."""
        return CorrectedPbN(self.prior, given_rho=self.given_rho, saved_rho=self.saved_rho)

    def record(self, prior: float | None) -> Record:
        return Record(self.name, prior=prior, given_rho=self.given_rho)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.number("prior"), given_rho=record.optional(record.number, "given_rho"))


@dataclass(frozen=True)
class CorrectedPbN(PbN):
    """The PbN risk with a first-order correction for the estimation error in σ̃.

    σ̃ implies e, the probability that an observable case is a negative, and the weight w of `PbN`
    is a function of e. Each row's weight becomes w + dw/de (y - e), where y is 1 for a negative and
    0 for a positive. Since y has the true e as its mean, only the square of σ̃'s error remains in
    the risk. The weights can be negative. This is not in the paper; see docs/methods/pbn.md.

    At k = 1, σ̃ cancels and leaves the PN risk weighted by the prior. Without σ̃, k must be 1.
    """

    def weights_by_k(
        self, counts: ReplicateWeights, sigma: Array | None
    ) -> Callable[[float], Weights]:
        pi = prior_of(self.prior, counts)
        pn_weights = pi * counts.share(POSITIVE), (1 - pi) * counts.share(OTHER)
        if sigma is None:
            return lambda k: pn_weights
        plug_in = super().weights_by_k(counts, sigma)
        unseen = self._unseen_share(counts)
        # e is (1 - λ) q / σ̃, and dw/de is k σ̃^(1-k) λ / (1 - λ). The factors 1 - λ cancel.
        odds = self._negative_probability(counts, sigma) / sigma
        positives, negatives = pn_weights
        tangent = unseen * (negatives * (1 - (1 - unseen) * odds) - positives * odds)

        def weights(k: float) -> Weights:
            w_pos, w_neg = plug_in(k)
            return w_pos, w_neg + k * sigma ** (1 - k) * tangent

        return weights
